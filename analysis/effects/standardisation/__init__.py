"""Set variables, predict and average: the one computation behind every effect. `averages` is the place to start.

Axes are named G (groups of `by`), J (outcomes), K (linear predictors), S (scenarios) and n (rows).
"""
