"""`read_table`: choose the reader, and put its columns and their problems together."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from analysis.errors import AnalysisError, suggestion, warn
from analysis.reading.formats.delimited import DECOMPRESSORS, read_delimited
from analysis.reading.formats.parquet_folder import PARQUET_SUFFIXES
from analysis.reading.formats.stored import READSTAT_READERS, read_parquet, read_statistical
from analysis.reading.formats.textual import Parsed
from analysis.reading.formats.workbook import read_workbook
from analysis.reading.read_options import Options, as_list

Reader = Callable[[Path, Options], Parsed]
_READERS: dict[str, Reader] = {
    **dict.fromkeys((".xlsx", ".xlsm"), read_workbook),
    **dict.fromkeys(PARQUET_SUFFIXES, read_parquet),
    **dict.fromkeys(READSTAT_READERS, read_statistical),
}
_UNSUPPORTED = (".xls", ".xlsb", ".ods", ".numbers", ".rds", ".rda", ".rdata", ".json", ".jsonl", ".feather", ".pkl")


def read_table(
    path: str | os.PathLike[str],
    *,
    columns: str | Iterable[str] | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    na_values: Any = None,
    sep: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    dayfirst: bool | None = None,
    keep_case: bool = False,
    text: str | Iterable[str] | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet, Stata, SPSS or SAS file as its author meant it.

    Value labels become unordered Categoricals in the order of their codes. A column that cannot be read safely, such
    as numbers with a stray word, is an error if `columns` names it. Otherwise it stays text, with a warning, and
    `fit` refuses to use it; `frame.attrs["unusable"]` holds the reasons.

    - `path`: the file. Its extension gives the format; text may be compressed.
    - `columns`: read only these. They match in any letter case, and come back spelt as here.
    - `encoding`: that of a file not in UTF-8, such as "cp949", "cp1252" or "utf-16".
    - `sheet`: a worksheet's name, or its position from 0.
    - `na_values`: further codes for missing, such as 99: one, a list, or a dictionary of them by column.
    - `sep`: the character between values.
    - `decimal`: the decimal mark, "." or ",".
    - `header`: the number of lines above the column names, or False if there are no names.
    - `dayfirst`: whether 01/02/2024 is the first of February.
    - `keep_case`: keep `Seoul` and `SEOUL` apart, instead of reading both as the commoner.
    - `text`: columns to keep as they are written, whatever they look like.
    """
    options = Options(
        names=None if columns is None else as_list(columns),
        required=columns is not None,
        encoding=encoding,
        sheet=sheet,
        na_values=na_values,
        sep=sep,
        decimal=decimal,
        header=header,
        dayfirst=dayfirst,
        keep_case=keep_case,
        text=None if text is None else as_list(text),
    )
    return _read(path, options)


def read_columns(path: str | os.PathLike[str], names: Iterable[str], **options: Any) -> pd.DataFrame:
    """`read_table` for candidate names, such as the identifiers of a formula: those that the file lacks are skipped.

    The file's whole header is left in `frame.attrs["header"]`. A column's problem is told only when it is used.
    """
    return _read(path, Options(names=list(names), **options))


def _read(path: str | os.PathLike[str], options: Options) -> pd.DataFrame:
    if not isinstance(path, str | os.PathLike):
        raise AnalysisError(f"Expected the path of a file, but got a {type(path).__name__}.")
    file = Path(os.path.expanduser(path))
    try:
        header, columns = _reader(file, options)(file, options)
    except (AnalysisError, MemoryError, Warning):
        raise
    except OSError as error:
        raise AnalysisError(f"Cannot read {str(file)!r}: {error.strerror or error}.") from error
    except Exception as error:  # every library has its own ways of failing on a damaged file
        raise AnalysisError(
            f"Cannot read {str(file)!r} as a {file.suffix or 'text'} file ({str(error)[:200]}). It may be damaged, "
            "protected by a password, or in another format than its name says. Save it again."
        ) from error
    frame = pd.DataFrame({name: column.values for name, column in columns.items()}, copy=False)
    if columns and frame.empty:
        raise AnalysisError("The file has column names but no rows of data.")
    for column in columns.values():
        if column.problem and column.urgent and options.required:
            raise AnalysisError(column.problem)
    for column in columns.values():
        if column.problem and column.urgent and options.names is None:
            warn(f"{column.problem} Until then it stays text, and cannot be used in a model.")
        if column.warning:
            warn(column.warning)
    if problems := {name: column.problem for name, column in columns.items() if column.problem}:
        frame.attrs["unusable"] = problems
    if options.names is not None and not options.required:
        frame.attrs["header"] = header
    return frame


def _reader(file: Path, options: Options) -> Reader:
    name, suffix = str(file), file.suffix.lower()
    if file.is_dir():
        raise AnalysisError(f"{name!r} is a folder. Name one file, or read Parquet files with dask.dataframe.")
    if not file.exists():
        neighbours = os.listdir(file.parent) if file.parent.is_dir() else []
        raise AnalysisError(f"There is no file {name!r}.{suggestion(file.name, neighbours)}")
    if suffix in _UNSUPPORTED:
        raise AnalysisError(f"{suffix} files are not supported. Save {name!r} as .xlsx, .csv or .parquet.")
    if suffix in DECOMPRESSORS and Path(file.stem).suffix.lower() in _READERS:
        raise AnalysisError(f"Only delimited text can be read compressed. Unpack {name!r} first.")
    reader = _READERS.get(suffix, read_delimited)
    if options.sheet is not None and reader is not read_workbook:
        raise AnalysisError(f"sheet= (--sheet) is for Excel workbooks, and {name!r} is not one.")
    return reader
