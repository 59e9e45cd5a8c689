import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import special

from analysis.cli import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))

    @property
    def estimates(self):
        return {term: row["estimate"] for term, row in self.json["coefficients"].items()}

    @property
    def refusal(self):
        """The one message of a command that was given bad input."""
        assert (self.status, self.out) == (2, ""), self.err
        assert self.err.count("analysis: error: ") == 1
        return self.err


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        status = main([str(word) for word in words])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def clinic(tmp_path):
    """A table with a column for every option, saved as clinic.csv."""
    rng, size = np.random.default_rng(7), 300
    data = pd.DataFrame(
        {
            "age": rng.integers(20, 80, size),
            "dose": rng.normal(size=size).round(3),
            "ward": rng.choice(["east", "north", "west"], size),
            "copies": rng.integers(1, 4, size),
            "weight": rng.uniform(0.5, 2, size).round(2),
            "doctor": rng.integers(0, 60, size),
            "log_time": rng.normal(0, 0.2, size).round(3),
            "falls": rng.poisson(2, size),
            "pain": rng.choice(["low", "mid", "high"], size),
        }
    )
    risk = special.expit(-1 + 0.5 * data["dose"] + 0.6 * (data["ward"] == "west"))
    data["ill"], data["hits"] = rng.binomial(1, risk), rng.binomial(data["copies"], risk)
    data["state"] = data["ill"].map({0: "doing well", 1: "very ill"})
    data.to_csv(tmp_path / "clinic.csv", index=False)
    return data
