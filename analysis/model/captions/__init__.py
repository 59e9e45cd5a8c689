"""What the numbers of a table are, for a notebook and for `write_table`."""
