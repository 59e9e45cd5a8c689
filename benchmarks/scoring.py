"""`analysis predict` from start to exit, against pandas and a pickled statsmodels fit, and as the rows grow tenfold."""

import resource
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import statsmodels.formula.api as smf
from pyarrow import csv

import analysis
from benchmarks.command_line import python
from benchmarks.timing import Case

FORMULA = "churn ~ contract + region + payment + tenure + fee"
SCRIPT = """
import sys, pandas
from statsmodels.iolib.smpickle import load_pickle
fit = (lambda: load_pickle(sys.argv[1]))()  # patsy needs some frames above it
data = pandas.read_csv(sys.argv[2], dtype={"id": str})
found = fit.get_prediction(data)
low, high = found.conf_int().T
data[["id"]].assign(predicted=found.predicted, conf_low=low, conf_high=high).to_csv(sys.argv[3], index=False)
"""
MOST_GROWTH = 12


def customers(rows: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "id": pd.Series(np.arange(rows)).astype(str).str.zfill(8),
            "contract": pd.Categorical.from_codes(rng.integers(0, 3, rows), ["monthly", "one year", "two years"]),
            "region": pd.Categorical.from_codes(rng.integers(0, 12, rows), [f"region {k}" for k in "ABCDEFGHIJKL"]),
            "payment": pd.Categorical.from_codes(rng.integers(0, 3, rows), ["card", "cheque", "transfer"]),
            "tenure": rng.integers(1, 73, rows),
            "fee": rng.uniform(20, 120, rows).round(2),
        }
    )
    log_odds = -0.03 * data["tenure"] + (data["contract"] == "monthly") + 0.01 * data["fee"] - 1.5
    return data.assign(churn=(log_odds > rng.logistic(size=rows)).astype(int))


def processor_time() -> float:
    """That of the finished subprocesses, which a busy machine disturbs less than it does the clock."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cases() -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fitted = customers(7_000, seed=0)
        analysis.save(analysis.fit(FORMULA, fitted), folder / "model.json")
        smf.logit(FORMULA, fitted).fit(disp=0).save(folder / "model.pickle")

        def file_of(rows: int) -> Path:
            file = folder / f"{rows}.csv"
            if not file.exists():
                table = pa.Table.from_pandas(customers(rows, seed=1).drop(columns="churn"))
                csv.write_csv(table, file, csv.WriteOptions(quoting_style="none"))
            return file

        def ours(rows: int) -> Path:
            out = folder / "ours.csv"
            python("-m", "analysis", "predict", folder / "model.json", file_of(rows), "--keep", "id", "-o", out)
            return out

        def script(rows: int) -> Path:
            python("-c", SCRIPT, folder / "model.pickle", file_of(rows), folder / "script.csv")
            return folder / "script.csv"

        def agree(first: Path, second: Path) -> bool:
            tables = [pd.read_csv(file, dtype={"id": str}, index_col="id") for file in (first, second)]
            return tables[0].index.equals(tables[1].index) and np.allclose(*tables, rtol=1e-6)

        million = partial(ours, 10**6)
        peers = {"pandas and a pickled statsmodels fit": partial(script, 10**6)}
        yield Case("analysis predict, a million rows", million, peers, agree=agree)
        yield Case("The same in processor time", million, peers, agree=agree, clock=processor_time)
        yield Case("Ten million rows", partial(ours, 10**7), {"our million rows": million}, 1 / MOST_GROWTH)
