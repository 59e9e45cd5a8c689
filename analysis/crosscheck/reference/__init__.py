"""The second computation: patsy's matrix and statsmodels' likelihood, with none of our own arithmetic."""
