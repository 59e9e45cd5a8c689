"""The ROC curve and the calibration curve, as tables."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from analysis.arrays import Array
from analysis.design.formula.transforms import Bends
from analysis.engines.cholesky import invert
from analysis.families.binomial import Binomial
from analysis.families.links import LOGIT
from analysis.model.estimates import critical_value
from analysis.model.model import Model
from analysis.model.question import question
from analysis.model.requirements import ABSOLUTE_RISKS, ALSO_CORRECTED, BINARY_FAMILY
from analysis.prediction.calibration import Bins, narrow_bins, overlap, regress
from analysis.prediction.metrics import ranked, wilson
from analysis.prediction.scored_rows import TIE, Scored, has_risks, log_odds_of, score_rows

_POINTS = 100
_FEW_PREDICTIONS = 8  # distinct risks up to which each is shown as it is
_BINS = 2_000  # of the log odds, which bound the work; they are far narrower than anything the spline can show
_UNBOUNDED = 25.0  # variance of the curve's log odds at a knot, from which its band would run from 0 to 1
_TAIL = 0.005  # share of the subjects at each end over whom no curve is drawn
_HISTOGRAM_BINS = 50
# Harrell's quantiles for the knots of a restricted cubic spline, by the count of the rarer outcome that they need.
_KNOTS = {500: (0.05, 0.275, 0.5, 0.725, 0.95), 100: (0.05, 0.35, 0.65, 0.95), 15: (0.1, 0.5, 0.9), 0: ()}


@question(BINARY_FAMILY, serves=ALSO_CORRECTED)
def roc_curve(model: Model, data: Any = None) -> pd.DataFrame:
    """Sensitivity and specificity at every threshold, on `data` or on the fit's own rows.

    The columns are `threshold`, `sensitivity` and `specificity`; an event is called where the risk is at least the
    threshold. The first row calls no one (its threshold is infinite), and the last everyone. Tied predictions make
    one row, so straight lines between the rows enclose `attrs["auc"]`. A case-control fit has no risks, so its
    thresholds are NaN. `attrs` also holds `basis`, `n`, `events` and `dropped`, as in `performance`.

    >>> import analysis
    >>> table = pd.DataFrame({"smoke": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [40, 10, 20, 30]})
    >>> roc_curve(analysis.fit("ill ~ smoke", table, counts="n")).round(2)
       threshold  sensitivity  specificity
    0        inf         0.00         1.00
    1        0.6         0.75         0.67
    2        0.2         1.00         0.00
    """
    scored = score_rows(model, data, "roc_curve")
    log_odds = log_odds_of(model.family.link, scored.eta[0])
    order, starts = ranked(-log_odds, scored.tie)
    ends = np.append(starts[1:], len(order)) - 1
    columns = np.empty((3, len(ends) + 1))
    columns[0, 1:] = LOGIT.mean(log_odds[order[ends]]) if has_risks(model, data) else np.nan
    columns[:, 0] = np.inf if has_risks(model, data) else np.nan, 0, 0
    for out, amount in zip(columns[1:], scored.amounts()):
        called = np.cumsum(amount[order])
        np.divide(called[ends], called[-1], out=out[1:])
    auc = np.diff(columns[2]) @ (columns[1, 1:] + columns[1, :-1]) / 2
    np.subtract(1, columns[2], out=columns[2])
    table = pd.DataFrame(columns.T, columns=["threshold", "sensitivity", "specificity"], copy=False)
    table.attrs.update(scored.attrs, auc=float(auc))
    return table


@question(BINARY_FAMILY, ABSOLUTE_RISKS, serves=ALSO_CORRECTED)
def calibration_curve(model: Model, data: Any = None, level: float = 0.95) -> pd.DataFrame:
    """The observed risk as a smooth function of the predicted risk, on `data` or on the fit's own rows.

    The columns are `predicted`, `observed`, `conf_low` and `conf_high`; in a calibrated model the first two are
    equal. The curve is a logistic regression on a restricted cubic spline of the predicted log odds, with up to five
    knots as the events allow, and pointwise Wald limits. It spans the central 99% of the predictions.

    Where the model makes only a few distinct predictions, or they separate the outcomes, the rows are instead the
    observed shares in groups, with Wilson's limits, and `attrs["smooth"]` is False. `attrs["histogram"]` holds the
    edges of 50 bins of predicted risk and the share of the subjects in each. Other `attrs` are as in `performance`.

    >>> import analysis
    >>> table = pd.DataFrame({"smoke": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [40, 10, 20, 30]})
    >>> calibration_curve(analysis.fit("ill ~ smoke", table, counts="n")).round(2)
       predicted  observed  conf_low  conf_high
    0        0.2       0.2      0.11       0.33
    1        0.6       0.6      0.46       0.72
    """
    scored = score_rows(model, data, "calibration_curve")
    z, log_odds = critical_value(level, scored.df), log_odds_of(model.family.link, scored.eta[0])
    bins = narrow_bins(log_odds, *scored.amounts(), _BINS)
    columns = _smooth(scored, bins, z)
    smooth, names = columns is not None, ["predicted", "observed", "conf_low", "conf_high"]
    table = pd.DataFrame((_grouped(scored, log_odds, z) if columns is None else columns).T, columns=names)
    weight, edges = bins.events + bins.others, np.linspace(0, 1, _HISTOGRAM_BINS + 1)
    places = np.searchsorted(edges[1:-1], special.expit(bins.centres) + TIE)
    shares = np.bincount(places, weight, _HISTOGRAM_BINS) / weight.sum()
    table.attrs.update(scored.attrs, smooth=smooth, histogram=(tuple(edges.tolist()), tuple(shares.tolist())))
    return table


def _spline(log_odds: Array, knots: Array) -> Array:
    """A constant, the log odds, and cubic pieces that leave the curve straight beyond the outer knots."""
    return np.vstack([np.ones_like(log_odds), log_odds, *(Bends(knots)(log_odds).T if len(knots) else ())])


def _smooth(scored: Scored, bins: Bins, z: float) -> Array | None:
    """The curve with the most knots that have a finite fit; None where there is none."""
    used = bins.events + bins.others > 0
    centres, cases, controls = (each[used] for each in bins[:3])
    below = np.cumsum(cases + controls) / (cases + controls).sum()
    if len(centres) <= _FEW_PREDICTIONS or not overlap(centres, cases, controls):
        return None
    rarer = min(scored.attrs["events"], scored.attrs["n"] - scored.attrs["events"])
    for needed, shares in _KNOTS.items():
        knots = np.unique(centres[np.searchsorted(below, np.subtract(shares, TIE))])
        if rarer < needed or len(knots) < len(shares):
            continue
        x = _spline(centres, knots)
        start = np.eye(len(x))[0] * np.log(cases.sum() / controls.sum())
        beta = regress(x[None], None, cases, controls, start, family=Binomial())[0]
        fitted = special.expit(beta @ x)
        covariance = invert((x * (cases + controls) * fitted * (1 - fitted)) @ x.T)
        at_knots = _spline(knots, knots)
        if not np.isfinite(covariance).all() or (((covariance @ at_knots) * at_knots).sum(axis=0) > _UNBOUNDED).any():
            continue
        if scored.robust:
            (events, others), codes = scored.amounts(), (np.cumsum(used) - 1)[bins.codes]
            meat = scored.covariance((events, (x * (1 - fitted))[:, codes]), (others, (x * -fitted)[:, codes]))
            covariance = covariance @ meat @ covariance
        low, high = special.expit(centres[np.searchsorted(below, [_TAIL - TIE, 1 - _TAIL])])
        predicted = np.linspace(low, high, _POINTS)
        grid = _spline(special.logit(predicted), knots)
        curve, reach = beta @ grid, z * np.sqrt(np.einsum("jn,jk,kn->n", grid, covariance, grid))
        return np.array([predicted, *special.expit([curve, curve - reach, curve + reach])])
    return None


def _grouped(scored: Scored, log_odds: Array, z: float) -> Array:
    """The share of events at each distinct prediction; where those are many, in groups of equal size."""
    (events, others), (order, starts) = scored.amounts(), ranked(log_odds, scored.tie)
    weight = events + others
    if len(starts) > _FEW_PREDICTIONS:
        before = (np.cumsum(weight[order]) - weight[order])[starts] / weight.sum()
        starts = starts[np.unique((before * _FEW_PREDICTIONS + TIE).astype(int), return_index=True)[1]]
    codes = np.searchsorted(log_odds[order[starts]], log_odds, side="right") - 1
    member = codes == np.arange(len(starts))[:, None]
    total = member @ weight
    observed = member @ events / total
    slopes = member / total[:, None]
    between = scored.covariance((events, slopes * (1 - observed[:, None])), (others, slopes * -observed[:, None]))
    sizes = total**2 / (member @ (weight**2 / scored.rows.subjects))
    predicted = member @ (weight * special.expit(log_odds)) / total
    return np.array([predicted, observed, *wilson(observed, between.diagonal(), sizes, z)])
