"""The command line: arguments to calls.

`arguments` parses, `loading` reads the rows that a job needs, `commands` runs it, and `spelling` rewrites the
library's messages in terms of flags. Nothing numerical is imported until the arguments are known to be sound.
"""

from analysis.cli.program import main

__all__ = ["main"]
