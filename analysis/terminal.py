"""Text that is safe to print.

A level or a column's name can hold characters that a terminal obeys: they recolour it, move the cursor back over
earlier lines, or reverse the text. Errors, warnings, a printed fit and the command line all pass through `printable`.
"""

import re

# The control characters but for tab and newline, and those that change the direction of the text.
CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    r"""The text with each control character spelt out, in the form that both Python and JSON read back.

    >>> print(printable("ward \x1b[31m"))
    ward \u001b[31m
    """
    return CONTROL_CHARACTER.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
