"""A likelihood over groups that is defined outside the package, with a parameter of its own."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy import optimize, special

import analysis
from analysis.engines import irls
from analysis.engines.groups.summed import GroupedTarget, GroupLikelihood
from analysis.model.question import model_of
from analysis.model.refitting import problem_for
from analysis.rows.groups import Groups
from analysis.rows.rows import Rows, ones
from analysis.rows.threads import computing


@dataclass(frozen=True)
class TotalsOfGroups(GroupLikelihood):
    """A Poisson model of each group's total, whose log mean is the sum of its rows' η plus γ·log(rows)."""

    @property
    def extra_start(self):
        return np.array([1.0])

    def evaluate(self, by_row, block, rows, theta):
        groups = Groups.of(rows.group)
        x = np.vstack([groups.sum(by_row.linear(block, np.eye(by_row.size))[0]), np.log(groups.sizes)])
        mean = np.exp(theta @ x)
        totals = groups.sum(rows.y)
        return np.sum(special.xlogy(totals, mean) - mean), x @ (totals - mean), x * mean @ x.T

    def find_separation(self, problem, theta):
        return None


def test_the_solver_finds_its_maximum_and_keeps_its_own_parameter_out_of_the_coefficients():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": rng.integers(0, 60, 300), "x": rng.normal(size=300), "y": rng.poisson(2, 300)})
    model = model_of(analysis.fit("y ~ x", data, family="poisson", cluster="g"), "test")
    with computing():
        problem = problem_for(model.design.grouped_by("g"), GroupedTarget.of(model.problem.target, TotalsOfGroups()))
        solution = irls.solve(problem)
    totals = data.groupby("g").agg(rows=("x", "size"), x=("x", "sum"), y=("y", "sum"))
    x = np.column_stack([totals.rows, totals.x, np.log(totals.rows)])
    expected = optimize.root(lambda theta: (totals.y - np.exp(x @ theta)) @ x, [0, 0, 1.3], tol=1e-12).x
    assert_allclose(solution.theta, expected, atol=1e-7)
    assert_allclose(solution.inverse, np.linalg.inv(x.T * np.exp(x @ expected) @ x), rtol=1e-5)
    assert_allclose(problem.basis.expand(solution.theta), expected[:2], atol=1e-7)


def test_chunks_hold_whole_groups_and_every_row():
    codes = np.repeat(np.arange(6), [1, 30, 2, 2, 9, 1])
    chunks = Rows(ones(45), ones(45), ones(45), group=codes).chunks(4)
    assert len(chunks) > 2
    assert np.concatenate([chunk.group for chunk in chunks]).tolist() == codes.tolist()
    assert sum(len(set(chunk.group)) for chunk in chunks) == 6
