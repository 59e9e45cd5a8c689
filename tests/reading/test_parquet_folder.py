import socket

import distributed
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from analysis.errors import AnalysisError
from analysis.reading import connect, is_partitioned, read_partitions, select_rows


@pytest.fixture
def folder(tmp_path, customers):
    for number, part in enumerate([customers[:25], customers[:0], customers[25:]]):
        part.to_parquet(tmp_path / f"part.{number}.parquet")
    (tmp_path / "_SUCCESS").touch()
    return tmp_path


def test_folders_and_globs_are_partitioned(folder):
    (folder / "a[1].csv").touch()
    assert [is_partitioned(folder / name) for name in ("", "*.parquet", "a[1].csv", "b.csv")] == [1, 1, 0, 0]


@pytest.mark.parametrize("pattern", ["", "part.*.parquet"])
def test_the_files_make_one_table_of_the_candidate_columns(folder, customers, pattern):
    frame = read_partitions(folder / pattern, ["np", "AGE", "city"]).compute()
    assert_frame_equal(frame, customers[["age", "city"]].rename(columns={"age": "AGE"}), check_dtype=False)


def test_folder_names_give_a_column(tmp_path, customers):
    customers.to_parquet(tmp_path / "by", partition_cols=["city"])
    frame = read_partitions(tmp_path / "by", ["city", "age"]).compute()
    assert frame.groupby("city").age.sum().to_dict() == customers.groupby("city").age.sum().to_dict()


def test_compatible_types_are_widened(tmp_path):
    pd.DataFrame({"x": [1], "g": pd.Categorical(["a"])}).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"x": [2.5], "g": pd.Categorical(["b"])}).to_parquet(tmp_path / "b.parquet")
    assert read_partitions(tmp_path, ["x", "g"]).compute().to_dict("list") == {"x": [1, 2.5], "g": ["a", "b"]}


@pytest.mark.parametrize(
    "write, message",
    [
        (lambda frame, path: frame.drop(columns="age").to_parquet(path), r"different columns.*'age'"),
        (lambda frame, path: frame.assign(age="old").to_parquet(path), "disagree on column 'age'"),
        (lambda frame, path: path.write_text("a,b"), r"Cannot read .*odd\.parquet"),
    ],
)
def test_an_odd_file_is_named(folder, customers, write, message):
    write(customers, folder / "part.odd.parquet")
    with pytest.raises(AnalysisError, match=message):
        read_partitions(folder, ["age"])


def test_an_empty_folder(tmp_path):
    with pytest.raises(AnalysisError, match="no Parquet files"):
        read_partitions(tmp_path, ["age"])


def test_an_unreachable_scheduler():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(AnalysisError, match="Cannot reach"), connect(f"tcp://127.0.0.1:{closed.getsockname()[1]}"):
            pass


def test_a_cluster_reads_and_selects(folder, customers):
    settings = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "processes": False}
    with distributed.LocalCluster(n_workers=1, **settings) as cluster, connect(cluster.scheduler_address) as client:
        assert distributed.get_client() is client
        assert len(select_rows(read_partitions(folder, ["age"]), "age > 40")) == (customers.age > 40).sum()
