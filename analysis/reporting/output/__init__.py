"""A document, and its forms on disk."""
