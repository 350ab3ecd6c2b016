"""Work in other processes, and on other machines."""
