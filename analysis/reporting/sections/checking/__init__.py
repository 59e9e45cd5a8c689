"""The checks of a model, its cautions, and the cross-check."""
