"""Fits with a random intercept. `engines.groups.intercepts` has their likelihood."""
