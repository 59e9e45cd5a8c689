"""Fits to a Dask DataFrame on local threads, against dask-glm and against our own fit in memory."""

from collections.abc import Iterator
from functools import partial

import dask.dataframe as dd
import numpy as np
from dask_glm import algorithms
from scipy import special

import analysis
from benchmarks.jobs import JOBS, Job, simulated
from benchmarks.timing import Case

PARTITIONS = 8


def _dask_glm(job: Job, frame: dd.DataFrame, solver: str) -> float:
    """It gives no standard errors. The result is its log-likelihood, which takes one pass more."""
    x = frame[job.factors + job.numbers]
    x = dd.get_dummies(x.categorize(job.factors), drop_first=True, dtype=float) if job.factors else x
    x, y = (each.to_dask_array(lengths=True).persist() for each in (x.assign(constant=1.0), frame["y"]))
    beta = getattr(algorithms, solver)(x, y, tol=1e-6)
    return float(((2 * y - 1) * (x @ np.asarray(beta))).map_blocks(special.log_expit).sum().compute())


def cases() -> Iterator[Case]:
    jobs = {"dense": JOBS["dense"], "mixed": lambda: simulated(1_000_000, (30, 6), 4), "levels": JOBS["levels"]}
    for name, make in jobs.items():
        job = make()
        frame = dd.from_pandas(job.data, npartitions=PARTITIONS)
        ours, in_memory = (partial(analysis.fit, job.formula, each) for each in (frame, job.data))
        yield Case(name, ours, {"our fit in memory": in_memory}, 1 / 3)
        if name != "levels":  # whose indicators take 8 GB
            peers = {f"dask-glm {solver}": partial(_dask_glm, job, frame, solver) for solver in ("newton", "lbfgs")}
            yield Case(name, ours, peers, 2, lambda model, llf: abs(llf / model.llf - 1) < 1e-6)
