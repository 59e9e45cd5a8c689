"""Links, and for each family the log-likelihood, score and weights of K linear predictors. Pure arrays."""
