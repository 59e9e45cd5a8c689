"""What the exact treatment of separation costs: nearly nothing where there is none, and little where there is."""

from collections.abc import Iterator
from functools import partial
from unittest import mock

import analysis
from analysis.engines import irls
from benchmarks.jobs import JOBS, Job, flights
from benchmarks.timing import Case


def _unchecked(job: Job) -> analysis.Fit:
    with mock.patch.object(irls, "can_diverge", lambda problem: False):
        return analysis.fit(job.formula, job.data, engine="irls")


def cases() -> Iterator[Case]:
    for name, make in JOBS.items():
        job = make()
        fit = partial(analysis.fit, job.formula, job.data, engine="irls")
        yield Case(f"ruling it out, {name}", fit, {"without the check": partial(_unchecked, job)}, 1 / 1.1)
    with_them, without = (partial(analysis.fit, job.formula, job.data) for job in (flights(separated=True), flights()))
    yield Case("flights with its one-outcome levels", with_them, {"without them": without}, 1 / 2)
