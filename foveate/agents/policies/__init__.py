"""The built-in policies. They see exactly what a plug-in sees."""
