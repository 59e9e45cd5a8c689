"""A formula-free `Problem` to a `Solution`, by the hand-written Newton loop or by statsmodels."""
