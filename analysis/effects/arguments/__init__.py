"""What a question is asked about: its variables, values and groups, checked, and their defaults."""
