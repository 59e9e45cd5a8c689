"""What is to be fitted, as the outcome's values and the options settle it."""
