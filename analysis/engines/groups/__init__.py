"""Likelihoods that are a sum over groups of rows, such as matched sets. `summed` says how to add one."""
