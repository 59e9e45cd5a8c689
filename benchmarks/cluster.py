"""50 million rows with a factor of 1,000 levels, on two local workers of 1.5 GB each.

    python -m benchmarks.cluster [--rows N]

The data are simulated into Parquet files in a temporary folder, and fitted twice. Halfway through the second fit one
worker's process is killed. The exit status is 1 unless the two fits agree and recover the simulated coefficients.
"""

import argparse
import os
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client
from scipy import special

import analysis

FORMULA = "ill ~ site + age + dose"
SITES = [f"site {number:03}" for number in range(1000)]
SITE_EFFECTS = np.append(0, np.random.default_rng(0).normal(0, 0.3, len(SITES) - 1))
INTERCEPT, AGE, DOSE = -2.0, 0.02, 0.5
FILE_ROWS = 500_000
SAME = 1e-8  # relative
RECOVERED = 5.0  # standard errors, which the furthest of a thousand estimates rarely exceeds


def write_files(folder: Path, rows: int) -> None:
    for start in range(0, rows, FILE_ROWS):
        rng, size = np.random.default_rng(start), min(FILE_ROWS, rows - start)
        site, age, dose = rng.integers(0, len(SITES), size), rng.integers(18, 90, size, "int8"), rng.normal(size=size)
        ill = rng.random(size) < special.expit(INTERCEPT + SITE_EFFECTS[site] + AGE * age + DOSE * dose)
        frame = pd.DataFrame({"ill": ill, "site": pd.Categorical.from_codes(site, SITES), "age": age, "dose": dose})
        frame.to_parquet(folder / f"part-{start:012}.parquet")


def fit_on_cluster(folder: Path, kill_after: float | None = None) -> tuple[pd.DataFrame, float]:
    """The estimates and standard errors, and the seconds that the fit took."""
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "1.5GB", "local_directory": folder / "_spill"}
    with Client(host="127.0.0.1", dashboard_address="127.0.0.1:0", **options) as client:
        before = set(client.run(os.getpid).values())
        killer = threading.Timer(kill_after or 0, os.kill, (min(before), signal.SIGKILL))
        if kill_after is not None:
            killer.start()
        start = time.perf_counter()
        model = analysis.fit(FORMULA, dd.read_parquet(folder / "part-*.parquet"))
        seconds = time.perf_counter() - start
        killer.cancel()
        lost = len(before - set(client.run(os.getpid).values()))
    print(f"{model.nobs:,} rows, {len(model.params):,} coefficients: {seconds:.1f} s, workers lost: {lost}")
    if kill_after is not None and not lost:
        sys.exit("The fit ended before the worker was killed. Use more rows.")
    return pd.concat([model.params, model.bse], axis=1), seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=50_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as name:
        write_files(Path(name), rows)
        calm, seconds = fit_on_cluster(Path(name))
        disturbed, _ = fit_on_cluster(Path(name), kill_after=seconds / 2)
    difference = (disturbed / calm - 1).abs().max(axis=None, skipna=False)
    distance = ((calm["estimate"] - [INTERCEPT, *SITE_EFFECTS[1:], AGE, DOSE]) / calm["std_error"]).abs().max()
    print(f"Largest relative difference between the two fits: {difference:.1e}")
    print(f"Largest distance from the simulated coefficients: {distance:.1f} standard errors")
    return 0 if difference < SAME and distance < RECOVERED else 1


if __name__ == "__main__":
    sys.exit(main())
