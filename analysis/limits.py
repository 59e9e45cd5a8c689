"""The sizes past which the package refuses at once, before it runs out of time or memory."""

PARAMETERS = 5_000  # the information matrix then takes 200 MB
OUTCOME_LEVELS = 100
FORMULA_CHARACTERS = 50_000
WORKBOOK_BYTES = 2**30  # unpacked
SHEET_CELLS = 10**8  # in the rectangle that a sheet's values span, which then takes 3 GB
