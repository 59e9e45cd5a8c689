"""A column of cells to numbers, dates, truth values or words."""
