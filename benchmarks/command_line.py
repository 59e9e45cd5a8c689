"""The command line, from start to exit, against statsmodels."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import statsmodels.formula.api as smf

from benchmarks.jobs import JOBS, flights
from benchmarks.timing import Case

SCRIPT = """
import sys, pandas, statsmodels.formula.api as smf
print(smf.logit(sys.argv[2], pandas.read_csv(sys.argv[1])).fit(disp=0).summary())
"""


def python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def cases() -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as folder:
        file, small, large = Path(folder, "table.csv"), JOBS["small"](), flights()
        small.data.to_csv(file, index=False)
        ours, script = (
            partial(python, *each, file, small.formula) for each in (["-m", "analysis", "fit"], ["-c", SCRIPT])
        )
        yield Case("analysis fit, 2,000 rows", ours, {"a statsmodels script": script}, 1)
        large.data.to_csv(file, index=False)
        ours = partial(python, "-m", "analysis", "report", file, large.formula, "-o", Path(folder, "flights.md"))
        bare = {"statsmodels' fit alone": lambda: smf.logit(large.formula, large.data).fit(disp=0)}
        yield Case("analysis report, flights", ours, bare, 1)
