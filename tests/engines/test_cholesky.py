import numpy as np
import pytest
from numpy.testing import assert_allclose

from analysis.engines.cholesky import invert, solve


def information(levels, numbers):
    """Of an intercept, the indicators of some factors and some numbers, on rows so few that many cells are empty."""
    rng = np.random.default_rng(sum(levels))
    indicators = [np.eye(count)[rng.permutation(900) % count, 1:] for count in levels]
    x = np.hstack([np.ones((900, 1)), *indicators, rng.normal(size=(900, numbers))])
    return (x.T * rng.uniform(0.1, 1, 900)) @ x


@pytest.mark.parametrize(("levels", "numbers"), [((200,), 0), ((200, 40), 3), ((5, 150, 140), 2), ((20,), 150)])
def test_a_diagonal_block_changes_no_solution(levels, numbers):
    matrix = information(levels, numbers)
    assert_allclose(invert(matrix), np.linalg.inv(matrix), atol=1e-9)
    unit, right = matrix / np.sqrt(np.outer(*[matrix.diagonal()] * 2)), matrix[:, :2]
    assert_allclose(solve(unit[None], right[None])[0], np.linalg.solve(unit, right), atol=1e-7)


def test_a_singular_matrix_has_no_inverse():
    x = np.hstack([np.ones((400, 1)), np.eye(200).repeat(2, axis=0)])
    assert np.isnan(invert(x.T @ x)).all()
