"""A file to a DataFrame.

`formats` has a reader for each kind of file. Delimited text and workbooks become a grid of text cells, in which `grid`
finds the header and the rows that are data, and `types` then reads one column at a time. Parquet, Stata, SPSS and SAS
files carry their own types.
"""

from analysis.reading.cluster import connect
from analysis.reading.formats.parquet_folder import is_partitioned, read_partitions
from analysis.reading.query import query_names, select_rows
from analysis.reading.reader import read_columns, read_table
from analysis.reading.types.column import check_usable

__all__ = [
    "check_usable",
    "connect",
    "is_partitioned",
    "query_names",
    "read_columns",
    "read_partitions",
    "read_table",
    "select_rows",
]
