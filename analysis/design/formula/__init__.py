"""The text of a formula to its terms, and the code of each factor to its values."""
