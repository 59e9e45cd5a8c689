"""A fitted model as a function of rows, whether its own or new ones."""
