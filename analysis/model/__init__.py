"""`fit` and `Fit`: the options checked once, the outcome coded, covariance, separation and findings."""
