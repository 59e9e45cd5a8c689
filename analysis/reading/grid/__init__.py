"""A grid of text cells, and which of its rows are the header and the data."""
