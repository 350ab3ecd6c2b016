"""A box for each instance of a thing: the candidates in a scene, and the choice among them."""
