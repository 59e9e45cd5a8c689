"""Dask may change its private names in any release. If one of these fails, mend analysis/dask_frames.py."""

import re
from pathlib import Path

import dask.dataframe as dd
import pandas as pd
import pytest

import analysis
from analysis.dask_frames import dummy_frame, empty_frame, is_dask


@pytest.fixture
def uncomputable():
    meta = pd.DataFrame({"age": pd.Series(dtype="int64"), "dose": pd.Series(dtype="float64")})
    meta.attrs["header"] = ["age", "dose", "ward"]
    return dd.from_map(lambda _: pytest.fail("a partition was computed"), [0], meta=meta, enforce_metadata=False)


def test_dask_still_keeps_an_empty_frame_as_meta(uncomputable):
    frame = empty_frame(uncomputable)
    assert is_dask(uncomputable) and not is_dask(frame)
    assert frame.empty and frame.dtypes.to_dict() == {"age": "int64", "dose": "float64"}
    assert frame.attrs["header"] == ["age", "dose", "ward"]


def test_dask_still_makes_up_rows_as_meta_nonempty(uncomputable):
    frame = dummy_frame(uncomputable)
    assert len(frame) > 0 and frame.dtypes.to_dict() == {"age": "int64", "dose": "float64"}


def test_no_other_module_uses_those_names():
    sources = Path(analysis.__file__).parent.rglob("*.py")
    users = [file.name for file in sources if re.search(r"\._meta(_nonempty)?\b", file.read_text("utf-8"))]
    assert users == ["dask_frames.py"]
