"""Parquet, Stata, SPSS and SAS: formats that store each column's type."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from analysis.errors import AnalysisError
from analysis.messages import listing
from analysis.reading.column_names import requests
from analysis.reading.formats.textual import Parsed
from analysis.reading.read_options import Options
from analysis.reading.types.cells import FEW_LEVELS, convert
from analysis.reading.types.column import Column, Request, Source, row_number
from analysis.reading.types.words import tidy

READSTAT_READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".xpt": "read_xport",
    ".xport": "read_xport",
    ".sas7bdat": "read_sas7bdat",
}
_XPORT_RECORD = 80  # bytes
_MISSING_CODE = re.compile(r"-\d+|9+[5-9]|88+|77+").fullmatch  # as surveys code "refused" and "don't know"


def parquet_header(schema: pa.Schema) -> list[str]:
    """The names of the columns, without the index that pandas stores unnamed."""
    return [name for name in schema.names if not name.startswith("__index_level_")]


def arrow_to_pandas(table: pa.Table) -> pd.DataFrame:
    """A table with its decimals as floats and its dates as dates, and a stored index as an ordinary column."""
    for position, field in enumerate(table.schema):
        if pa.types.is_decimal(field.type):  # by way of text, which rounds correctly
            table = table.set_column(position, field.name, table[position].cast(pa.string()).cast(pa.float64()))
    return table.replace_schema_metadata().to_pandas(
        date_as_object=False, types_mapper={pa.bool_(): pd.BooleanDtype()}.get
    )


def read_parquet(path: Path, options: Options) -> Parsed:
    """Read one Parquet file."""
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        ranges = _named_ranges(file.schema_arrow)
        stored = [*parquet_header(file.schema_arrow), *ranges]
        header = [tidy(name) for name in stored]
        wanted = requests(header, options)
        names = [stored[request.position] for request in wanted]
        table = file.read([name for name in names if name not in ranges])
    frame = arrow_to_pandas(table).assign(**{name: ranges[name] for name in names if name in ranges})
    return header, {request.name: _column(frame[stored[request.position]], request) for request in wanted}


def _named_ranges(schema: pa.Schema) -> dict[str, range]:
    """An index of evenly spaced integers, such as years, which pandas stores as its ends and not as a column."""
    return {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in (schema.pandas_metadata or {}).get("index_columns", [])
        if isinstance(index, dict) and index["name"] and index["name"] not in schema.names
    }


def read_statistical(path: Path, options: Options) -> Parsed:
    """Read a Stata, SPSS or SAS file. The missing values that it declares are missing."""
    import pyreadstat

    read = getattr(pyreadstat, READSTAT_READERS[path.suffix.lower()])
    if read is pyreadstat.read_xport and path.stat().st_size % _XPORT_RECORD:  # it states no number of rows
        raise EOFError("it is not a whole number of records")
    try:
        header = read(str(path), metadataonly=True, encoding=options.encoding)[1].column_names
        wanted = requests(header, options)
        names = [header[request.position] for request in wanted]
        frame, about = read(str(path), usecols=names, encoding=options.encoding, dates_as_pandas_datetime=True)
    except (UnicodeError, pyreadstat.ReadstatError) as error:
        if isinstance(error, UnicodeError) or re.search("encoding|character set", str(error)):
            raise AnalysisError(
                'The text in the file cannot be decoded. Pass its encoding, such as encoding="cp949" '
                '(--encoding cp949) for Korean or "cp1252" for Western European.'
            ) from error
        raise
    columns = {}
    for name, request in zip(names, wanted):
        values, labels = _narrowed(frame[name]), about.variable_value_labels.get(name)
        columns[request.name] = _labelled(values, labels, request) if labels else _column(values, request)
    return header, columns


def _narrowed(values: pd.Series) -> pd.Series:
    """Whole numbers as integers, as a CSV file gives them; SPSS and SAS store every number as a float."""
    if values.dtype == object and pd.api.types.infer_dtype(values) in ("integer", "integer-na", "mixed-integer-float"):
        values = values.astype(float)
    if values.dtype.kind == "f" and (values.abs() < 2**53).all() and (values % 1 == 0).all():
        return values.astype("int64")
    return values


def _column(values: pd.Series, request: Request) -> Column:
    if isinstance(values.dtype, pd.CategoricalDtype):
        levels = values.cat.categories
        return Column(values.cat.remove_categories(levels[levels.astype(str).isin(request.missing)]))
    if pd.api.types.infer_dtype(values) == "string":
        cells = pa.chunked_array(pa.Table.from_pandas(values.to_frame("cells"), preserve_index=False)["cells"])
        return convert(cells, request, Source(typed=True, decimal="."))
    if values.dtype == "boolean":
        return Column(values if values.hasnans else values.astype(bool))
    if values.dtype.kind not in "iuf":
        return Column(values)
    numbers = request.without_codes(values.to_numpy())
    return Column(pd.Series(numbers).map(_spelt, na_action="ignore") if request.as_text else numbers)


def _spelt(code: Any) -> str:
    return str(code).removesuffix(".0") if isinstance(code, float) else str(code)


def _labelled(values: pd.Series, labels: dict[Any, str], request: Request) -> Column:
    """An unordered Categorical in the order of the codes; but a measurement with a label or two stays a number."""
    numeric = values.dtype.kind in "iuf"
    labels = {code: tidy(label) for code, label in labels.items() if tidy(label)}
    values = pd.Series(request.without_codes(values.to_numpy())) if numeric else values.mask(values == "")
    if request.missing:
        declared = [code for code, label in labels.items() if label in request.missing]
        values = values.mask(values.isin(declared + request.missing))
    rows, codes = pd.factorize(values, sort=True)
    named = [code for code in codes if code in labels]
    if not named:
        return _column(values, request)
    names = [labels.get(code, _spelt(code)) for code in codes]
    uses = Counter(names)  # two codes with one label are still two categories
    names = [name if uses[name] == 1 else f"{name} ({_spelt(code)})" for name, code in zip(names, codes)]
    categories = pd.Categorical.from_codes(rows, names)
    if not numeric or request.as_text or len(codes) - len(named) <= max(FEW_LEVELS, len(named)):
        return Column(categories)
    for code in named:
        if _MISSING_CODE(_spelt(code)):
            problem = (
                f"Column {request.name!r} holds numbers, but has the code {_spelt(code)} for {labels[code]!r} "
                f"({row_number(int(np.argmax(values == code)))}) among them. {request.remedies(int(code))}"
            )
            return Column(pd.Series(np.asarray(categories)), problem=problem)
    shown = listing((f"{_spelt(code)} ({labels[code]!r})" for code in named), quote=False)
    return Column(
        values,
        f"Column {request.name!r} has labels only for {shown}, and was read as numbers. "
        "If a code means missing, name it in na_values (--na).",
    )
