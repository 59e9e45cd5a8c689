"""The sizes past which the package refuses at once, before it runs out of time or memory."""

PARAMETERS = 5_000  # the information matrix then takes 200 MB
OUTCOME_LEVELS = 100
FORMULA_CHARACTERS = 50_000
WORKBOOK_BYTES = 2**30  # unpacked
SHEET_CELLS = 10**8  # in the rectangle that a sheet's values span, which then takes 3 GB
SAVED_MODEL_BYTES = 100_000_000  # enough for the covariance of about 2,900 parameters
SAVED_TERM_STEPS = 20_000  # the columns, constants, knots and functions in all the terms of a saved formula
SAVED_TERM_DEPTH = 100
AVERAGED_PREDICTIONS = 10**9  # the rows with a new level, times the known levels over which each is averaged
TABLE_CELLS = 50_000  # of a table for a reader, which then fills some 200 pages
