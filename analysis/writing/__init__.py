"""Putting results on disk without losing anything. Every file that the package writes goes through here.

Before any work is done, `check_destination` refuses a path that is unfit or that holds the job's own data. Then
`write_file` writes one file, and `transaction` writes a file together with those that it links to.
"""

from analysis.writing.destination import PathLike, check_destination
from analysis.writing.transactions import Transaction, transaction, write_file

__all__ = ["PathLike", "Transaction", "check_destination", "transaction", "write_file"]
