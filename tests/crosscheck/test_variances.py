"""The second computation's own CR2, against its definition with explicit hat matrices."""

import dask.dataframe as dd
import numpy as np
import patsy
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

import analysis
from analysis.crosscheck.handover import specify
from analysis.crosscheck.reference import variances
from analysis.crosscheck.reference.reference_fit import fit_reference
from analysis.model.covariance import leverage_correction
from analysis.rows.threads import computing
from tests.inside import inner


def cr2(formula, data, **options):
    model = inner(analysis.fit(formula, data, **options))
    with computing():
        return fit_reference(specify(model), "CR2").variances


def by_definition(x, residuals, units, dispersion=1.0):
    """The diagonal of M (Σ XᵀA e eᵀA X) M, where A is the generalised inverse root of each unit's I − H.

    The null space of I − H gets the mean variance of the other directions, or the model's `dispersion` if that is more.
    """
    bread = np.linalg.inv(x.T @ x)
    scores = []
    fitted_exactly = []
    for unit in np.unique(units):
        own = x[units == unit]
        sizes, axes = np.linalg.eigh(np.eye(len(own)) - own @ bread @ own.T)
        adjustment = axes * np.where(sizes > 1e-9, np.maximum(sizes, 1e-9) ** -0.5, 0) @ axes.T
        scores.append(own.T @ adjustment @ residuals[units == unit])
        fitted_exactly.append(axes[:, sizes <= 1e-9].T @ own)
    scores = np.array(scores)
    exact = np.vstack(fitted_exactly)
    dispersion = max(dispersion, np.trace(scores @ bread @ scores.T) / (len(bread) - len(exact)))
    return ((scores @ bread) ** 2).sum(axis=0) + dispersion * ((exact @ bread) ** 2).sum(axis=0)


@pytest.mark.parametrize("cluster", [None, "site", "many", "g"])
@pytest.mark.parametrize("terms", ["g + x", "C(many) + x"])
def test_a_weighted_poisson_model(study, terms, cluster):
    options = {"family": "poisson", "weights": "w", "cluster": cluster}
    mean = analysis.fit(f"count ~ {terms}", study, **options).predict().to_numpy()
    root = np.sqrt(study["w"].to_numpy() * mean)
    x = np.asarray(patsy.dmatrix(terms, study)) * root[:, None]
    units = np.arange(len(study)) if cluster is None else study[cluster].to_numpy()
    expected = by_definition(x, root * (study["count"].to_numpy() - mean) / mean, units, study["w"].mean())
    assert_allclose(cr2(f"count ~ {terms}", study, **options), expected, rtol=1e-6)


@pytest.mark.parametrize("cluster", [None, "site"])
def test_a_multinomial_model(study, cluster):
    options = {"family": "multinomial", "cluster": cluster}
    shares = analysis.fit("grade ~ g + x", study, **options).predict().to_numpy()[:, 1:]
    observed = study["grade"].to_numpy()[:, None] == np.unique(study["grade"])[1:]
    roots = [linalg.sqrtm(np.diag(each) - np.outer(each, each)) for each in shares]
    x = np.vstack([np.kron(root, row) for root, row in zip(roots, np.asarray(patsy.dmatrix("g + x", study)))])
    residuals = np.concatenate([np.linalg.solve(root, each) for root, each in zip(roots, observed - shares)])
    units = np.arange(len(study)) if cluster is None else study[cluster].to_numpy()
    expected = by_definition(x, residuals, np.repeat(units, shares.shape[1]))
    assert_allclose(cr2("grade ~ g + x", study, **options), expected, rtol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "multinomial", "ordinal", "one-vs-rest"])
class TestInvariance:
    def test_a_cluster_for_each_row_is_no_clustering(self, study, family):
        alone = cr2("grade ~ g + x", study.assign(row=np.arange(len(study))), family=family, cluster="row")
        assert_allclose(alone, cr2("grade ~ g + x", study, family=family), rtol=1e-6)

    @pytest.mark.parametrize("cluster", [None, "site"])
    def test_counts_are_repeated_rows(self, study, family, cluster):
        repeated = study.loc[study.index.repeat(study["copies"])].reset_index(drop=True)
        counted = cr2("grade ~ g + x", study, family=family, cluster=cluster, counts="copies")
        assert_allclose(counted, cr2("grade ~ g + x", repeated, family=family, cluster=cluster), rtol=1e-6)

    def test_clusters_spread_over_partitions_and_gathered_in_turns(self, study, family, monkeypatch):
        expected = cr2("grade ~ g + x", study, family=family, cluster="site")
        monkeypatch.setattr(variances, "GATHERED_VALUES", 1000)
        partitions = dd.from_pandas(study, npartitions=3)
        assert_allclose(cr2("grade ~ g + x", partitions, family=family, cluster="site"), expected, rtol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "multinomial", "ordinal", "one-vs-rest"])
@pytest.mark.parametrize("cluster", [None, "site", "pair"])
@pytest.mark.parametrize("is_large", [False, True])
def test_the_fits_own_cr2_agrees(study, family, cluster, is_large, monkeypatch):
    if is_large:  # Units of little leverage are then left as they are.
        monkeypatch.setattr(leverage_correction, "MOST_HELD_VALUES", 0)
    data = study.assign(pair=np.arange(len(study)) // 2)
    model = analysis.fit("grade ~ g + x", data, family=family, cluster=cluster, counts="copies", cov="CR2")
    assert analysis.cross_check(model).status == "agrees"
