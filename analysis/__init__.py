"""Regression with categorical predictors and categorical outcomes."""
