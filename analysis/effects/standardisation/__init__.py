"""Set variables, predict and average: the one computation behind every effect."""
