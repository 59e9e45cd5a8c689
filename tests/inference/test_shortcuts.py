"""The quick ways of the core that inference leans on, against the plain ones."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import analysis
from analysis.design.matrix.layout import lay_out
from analysis.model.estimates import two_sided
from tests.inside import inner


@pytest.mark.parametrize("right", ["a * b * x", "0 + C(a, Sum) + b + x:b", "a / b + bs(x, df=3):a + C(step, Diff)"])
def test_dropping_terms_codes_the_rest_as_patsy_does(row_block, right):
    design = inner(analysis.fit(f"score ~ {right}", row_block)).design
    terms, rows = list(design.coding.terms), design.rows.parts[0]
    for dropped in (each for count in (1, 2, 4) for each in combinations(terms, count) if count < len(terms)):
        quick, plain = (
            design.without_terms(dropped).coding,
            design.with_terms([t for t in terms if t not in dropped]).coding,
        )
        assert sorted(quick.names) == sorted(plain.names)
        first, second = (lay_out(each.subterms).block(rows).dot(np.eye(len(each.names))) for each in (quick, plain))
        assert_allclose(first[np.argsort(quick.names)], second[np.argsort(plain.names)])


@pytest.mark.parametrize("df", [3, 29_999, 30_000, 1e6, 1e9])
def test_tail_of_t(df):
    statistic = np.linspace(-37, 37, 75)
    assert_allclose(two_sided(statistic, df), 2 * stats.t.sf(np.abs(statistic), df), rtol=5e-9)
