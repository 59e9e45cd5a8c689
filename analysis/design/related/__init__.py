"""The search for columns that are tied to each other: one computed from others, or the dummies of one factor."""
