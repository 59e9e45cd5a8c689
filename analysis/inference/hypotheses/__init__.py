"""Tests of hypotheses within one fit: of its terms, of linearity and of proportional odds."""
