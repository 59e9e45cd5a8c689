"""A folder or glob of Parquet files as a lazy Dask DataFrame. Only the files' footers are read here."""

import glob
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from analysis.errors import AnalysisError, import_extra
from analysis.messages import listing
from analysis.reading.column_names import no_such_column, requests
from analysis.reading.formats.stored import arrow_to_pandas, parquet_header
from analysis.reading.read_options import Options

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
_PARTITION_ROWS = 1_000_000  # a longer file is split between its row groups


def is_partitioned(path: str | os.PathLike[str]) -> bool:
    """Whether the path is a folder or a glob. A file that has `[` or `*` in its name is neither."""
    path = os.path.expanduser(path)
    return os.path.isdir(path) or (not os.path.exists(path) and any(sign in path for sign in "*?["))


def read_partitions(path: str | os.PathLike[str], names: Iterable[str]) -> Any:
    """Those of the candidate columns that the files have, matched as in `read_columns`.

    Folders named like `year=2024` give a column. Values are taken as they are stored.
    """
    dask = import_extra("dask.dataframe", "dask")
    fragments, keys = _fragments(os.path.expanduser(path))
    header = _common_header(fragments)
    stored_keys = [field for field in keys if field.name not in header]
    everything, names = header + [field.name for field in stored_keys], list(names)
    wanted = {everything[request.position]: request.name for request in requests(everything, Options(names=names))}
    if not wanted:
        raise no_such_column(next(iter(names), ""), everything, "The files have")
    schema = pa.schema(
        [(name, _common_type(name, fragments)) for name in wanted if name in header]
        + [field for field in stored_keys if field.name in wanted]
    )
    pieces, start = [], 0
    for fragment in fragments:
        for groups, rows in _runs(fragment):
            pieces.append(_Piece(fragment, groups, start, schema, wanted))
            start += rows
    if not start:
        raise AnalysisError(f"The Parquet files in {str(path)!r} have no rows.")
    meta = _as_frame(schema.empty_table(), wanted, 0)
    for name in meta.select_dtypes("category"):  # each file has its own list of categories
        meta[name] = meta[name].cat.set_categories([dask.utils.UNKNOWN_CATEGORIES])
    meta.attrs["header"] = everything
    return dask.from_map(_Piece.read, pieces, meta=meta, label="read-parquet", enforce_metadata=False)


@dataclass(frozen=True)
class _Piece:
    """Some row groups of one file. Rows are numbered through all the files."""

    fragment: Any
    groups: list[int]
    start: int
    schema: pa.Schema
    names: dict[str, str]

    def read(self) -> pd.DataFrame:
        table = self.fragment.subset(row_group_ids=self.groups).to_table(schema=self.schema, use_threads=False)
        return _as_frame(table, self.names, self.start)


def _as_frame(table: pa.Table, names: dict[str, str], start: int) -> pd.DataFrame:
    frame = arrow_to_pandas(table.select(list(names)).rename_columns(list(names.values())))
    frame.index = pd.RangeIndex(start, start + len(frame))
    return frame


def parquet_files(path: str) -> list[str]:
    """The Parquet files of a folder or glob, in natural order."""
    files: list[Path] = []
    for entry in [Path(path)] if os.path.isdir(path) else map(Path, glob.glob(path, recursive=True)):
        found = entry.rglob("*") if entry.is_dir() else [entry]
        # Writers keep their bookkeeping under names that begin with _ or a dot.
        files += [
            file
            for file in found
            if file.suffix.lower() in PARQUET_SUFFIXES
            and file.is_file()
            and not any(part.startswith(("_", ".")) for part in (file.name, *file.relative_to(entry).parts))
        ]
    if not files:
        raise AnalysisError(f"There are no Parquet files ({', '.join(PARQUET_SUFFIXES)}) in {path!r}.")
    return sorted({str(file.absolute()) for file in files}, key=lambda name: (len(name), name))


def _fragments(path: str) -> tuple[list[Any], pa.Schema]:
    """The files in natural order, and the columns that their folders' names give."""
    import pyarrow.dataset

    paths = parquet_files(path)
    current = paths[0]
    try:
        dataset = pyarrow.dataset.dataset(paths, format="parquet")
        for fragment in dataset.get_fragments():
            current = fragment.path
            fragment.ensure_complete_metadata()
        keys = pyarrow.dataset.HivePartitioning.discover()
        dataset = pyarrow.dataset.dataset(paths, format="parquet", partitioning=keys)
    except (pa.ArrowException, OSError) as error:
        raise AnalysisError(f"Cannot read {current!r} as Parquet ({error}). Remove it or write it again.") from error
    return list(dataset.get_fragments()), dataset.schema


def _common_header(fragments: list[Any]) -> list[str]:
    first, header = fragments[0], parquet_header(fragments[0].physical_schema)
    for fragment in fragments[1:]:
        if differing := sorted(set(header) ^ set(parquet_header(fragment.physical_schema))):
            raise AnalysisError(
                f"The Parquet files have different columns: only one of {first.path!r} and {fragment.path!r} has "
                f"{listing(differing)}. Write them with the same columns, or choose files with a glob."
            )
    return header


def _common_type(name: str, fragments: list[Any]) -> pa.DataType:
    """The type that holds the column in every file: integers beside floats or missing values become floats."""
    files = {fragment.physical_schema.field(name).type: fragment.path for fragment in fragments}
    kinds = [kind for kind in files if kind != pa.null()] or [pa.float64()]
    if len(kinds) > 1 and not all(map(pa.types.is_dictionary, kinds)):
        files |= {kind.value_type: files[kind] for kind in kinds if pa.types.is_dictionary(kind)}
        kinds = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in kinds]
    common = kinds[0]
    for kind in kinds[1:]:
        try:
            schemas = [pa.schema([(name, common)]), pa.schema([(name, kind)])]
            common = pa.unify_schemas(schemas, promote_options="permissive").field(name).type
        except pa.ArrowException as error:
            raise AnalysisError(
                f"The Parquet files disagree on column {name!r}: it holds {kinds[0]} in {files[kinds[0]]!r} but "
                f"{kind} in {files[kind]!r}. Write them with the same types."
            ) from error
    if pa.types.is_integer(common) and any(_may_have_nulls(name, fragment) for fragment in fragments):
        return pa.float64()
    return pa.dictionary(pa.int32(), common.value_type, common.ordered) if pa.types.is_dictionary(common) else common


def _may_have_nulls(name: str, fragment: Any) -> bool:
    about = fragment.metadata
    position = [about.schema.column(index).path for index in range(about.num_columns)].index(name)
    groups = [about.row_group(index) for index in range(about.num_row_groups)]
    counts = [group.column(position).statistics for group in groups if group.num_rows]
    return any(count is None or not count.has_null_count or count.null_count for count in counts)


def _runs(fragment: Any) -> Iterator[tuple[list[int], int]]:
    """Consecutive row groups that make up a partition, with their number of rows."""
    groups: list[int] = []
    rows = 0
    for group in fragment.row_groups:
        if groups and rows + group.num_rows > _PARTITION_ROWS:
            yield groups, rows
            groups, rows = [], 0
        groups.append(group.id)
        rows += group.num_rows
    if rows:
        yield groups, rows
