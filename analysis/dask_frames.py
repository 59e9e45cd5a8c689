"""What we ask of a Dask DataFrame without computing it. Dask's private names stand here and nowhere else."""

import sys
from typing import Any


def is_dask(data: object) -> bool:
    """Whether this is a Dask DataFrame. Dask is never imported to find out."""
    module = sys.modules.get("dask.dataframe")
    return module is not None and isinstance(data, module.DataFrame)


def empty_frame(data: Any) -> Any:
    """A pandas DataFrame with the columns, types and `attrs` of a Dask one, and no rows."""
    return data._meta


def dummy_frame(data: Any) -> Any:
    """A pandas DataFrame with the columns and types of a Dask one, and a few made-up rows."""
    return data._meta_nonempty
