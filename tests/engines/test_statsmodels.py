"""What we assume of statsmodels: its links' names, its private names, and what importing it does."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from analysis.engines.statsmodels import Arrays, GaussianCounterpart, link_class, replace_covariance


@pytest.mark.parametrize(("name", "found"), [("log-log", "LogLog"), ("cauchy", "Cauchy"), ("cloglog", "CLogLog")])
def test_a_link_is_found_by_its_name(name, found):
    assert link_class(name).__name__ == found


@pytest.mark.parametrize("name", ["robit", "link", "np"])
def test_a_link_that_it_lacks_is_not_found(name):
    assert link_class(name) is None


def test_its_private_names_still_let_us_replace_a_covariance():
    results = GaussianCounterpart("identity").fit(Arrays(np.vander(np.arange(5.0), 2), np.array([1.0, 3, 2, 5, 4])))
    assert np.isfinite(results.pvalues).all()  # It now has cached values, which must not survive.
    assert hasattr(results, "_results"), "statsmodels no longer wraps its results: mend replace_covariance"
    assert "pvalues" in results._results._cache, "statsmodels caches elsewhere now: mend replace_covariance"
    replace_covariance(results, np.diag([4.0, 9.0]), "CR1", df=7)
    assert_allclose(results.bse, [2, 3])
    assert_allclose(results.pvalues, 2 * stats.t.sf(np.abs(results.params) / [2, 3], 7))


def test_importing_it_from_a_thread_leaves_the_warning_filters_alone():
    program = """
import sys, warnings
from concurrent.futures import ThreadPoolExecutor
import scipy.stats
from analysis.engines import statsmodels as engine
assert "statsmodels" not in sys.modules
before = list(warnings.filters)
loaders = [engine.glm_class, engine.discrete_models, engine.linear_models, engine.ordered_model_class]
with ThreadPoolExecutor(4) as pool:
    list(pool.map(lambda load: load(), loaders))
assert "statsmodels" in sys.modules and warnings.filters == before
"""
    subprocess.run([sys.executable, "-c", program], check=True)
