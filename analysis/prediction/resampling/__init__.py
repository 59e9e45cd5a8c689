"""Validation by the bootstrap."""
