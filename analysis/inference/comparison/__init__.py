"""Several fits set against each other."""
