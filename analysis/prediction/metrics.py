"""How well a fit predicts: classification at a threshold, discrimination, and calibration."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from analysis.arrays import Array
from analysis.errors import check_fraction
from analysis.families.binomial import Binomial
from analysis.families.links import LOGIT
from analysis.model.estimates import COLUMNS, critical_value, two_sided
from analysis.model.model import Model
from analysis.model.question import question
from analysis.model.requirements import ALSO_CORRECTED, CATEGORICAL_FAMILY
from analysis.prediction.calibration import contradicted, covariance_of, intercept_and_slope
from analysis.prediction.scored_rows import CERTAIN, TIE, Scored, has_risks, log_odds_of, score_rows

CLASSIFICATION = ("accuracy", "baseline_accuracy", "sensitivity", "specificity", "ppv", "npv")
CALIBRATION = ("calibration_intercept", "calibration_slope")
_NULLS = {"auc": 0.5, "calibration_intercept": 0.0, "calibration_slope": 1.0}

_Measured = tuple[float, float, float]  # an estimate, its variance, and for a proportion the subjects behind it


@question(CATEGORICAL_FAMILY, serves=ALSO_CORRECTED)
def performance(model: Model, data: Any = None, threshold: float = 0.5, level: float = 0.95) -> pd.DataFrame:
    """How well the fit predicts the outcomes of `data`; without `data` its own, which flatters it (see `validate`).

    The index is `metric`, with the standard columns:

    - `accuracy`, `sensitivity`, `specificity`, `ppv`, `npv`: an event is called where the risk is at least
      `threshold`. `baseline_accuracy` is that of always calling the commoner outcome. The limits are Wilson's.
    - `auc`: the chance that an event has a higher risk than a non-event, ties counting half. DeLong's limits, and a
      test against 0.5.
    - `brier`: the mean squared error of the risk.
    - `calibration_intercept` (the slope held at 1) and `calibration_slope`: of a logistic regression on the predicted
      log odds, tested against 0 and 1. A slope under 1 means that the risks are too extreme. Both are NaN if a
      predicted risk of exactly 0 or 1 proves wrong.

    Several outcomes give `accuracy` (of the likeliest outcome), its baseline, and `brier` summed over outcomes. A
    case-control fit gives `auc` alone until it is corrected; its own rows are then weighted to the prevalence, while
    `data` are taken as a sample of the population. `data` need the fit's counts, trials, weights and offset; its
    clusters are used if that column is there. The limits take the predictions as fixed.

    `attrs` holds `basis` ("apparent" or "on new data"), `threshold`, the subjects `n`, `events`, and the rows of
    `data` that were `dropped` as incomplete.

    >>> import analysis
    >>> table = pd.DataFrame({"smoke": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [40, 10, 20, 30]})
    >>> found = performance(analysis.fit("ill ~ smoke", table, counts="n"))
    >>> found["estimate"][["accuracy", "baseline_accuracy", "auc"]].round(3).to_dict()
    {'accuracy': 0.7, 'baseline_accuracy': 0.6, 'auc': 0.708}
    """
    check_fraction("threshold", threshold, 0.5)
    check_fraction("level", level, 0.95)
    scored = score_rows(model, data, "performance")
    if model.outcome.is_multiclass:
        found = _several(scored, model.family.mean(scored.eta))
    else:
        log_odds = log_odds_of(model.family.link, scored.eta[0])
        found = {"auc": _auc(scored, log_odds)}
        if has_risks(model, data):
            found = _classification(scored, log_odds, threshold) | found | _calibration(scored, log_odds)
    table = _table(found, level, scored.df)
    table.attrs.update(scored.attrs, threshold=threshold)
    return table


def _table(found: dict[str, _Measured], level: float, df: float) -> pd.DataFrame:
    values, variances, sizes = np.array(list(found.values())).T
    errors, z = np.sqrt(np.where(variances > 1e-24, variances, np.nan)), critical_value(level, df)
    statistic = (values - [_NULLS.get(name, np.nan) for name in found]) / errors
    floor = [-np.inf if name in CALIBRATION else 0 for name in found]
    ceiling = [np.inf if name in CALIBRATION else 1 if "auc" in found else 2 for name in found]
    wald = np.maximum(values - z * errors, floor), np.minimum(values + z * errors, ceiling)
    low, high = np.where(np.isnan(sizes), wald, wilson(values, errors**2, sizes, z))
    columns = np.column_stack([values, errors, statistic, two_sided(statistic, df), low, high])
    return pd.DataFrame(columns, pd.Index(list(found), name="metric"), COLUMNS.copy())


def wilson(shares: Array, variances: Array, sizes: Array, z: float) -> Array:
    """Wilson's limits, at the number of independent subjects that gives each variance; at 0 and 1, at `sizes`."""
    spread = shares * (1 - shares)
    pull = z**2 * np.where(spread < TIE, 1 / sizes, variances / spread)
    centre, reach = shares + pull / 2, np.sqrt(pull * (np.maximum(spread, 0) + pull / 4))
    return np.clip(np.array([centre - reach, centre + reach]) / (1 + pull), 0, 1)


def is_called(log_odds: Array, threshold: float) -> Array:
    return log_odds >= special.logit(threshold) - TIE


def classification_parts(cells: Any, commoner: Any) -> tuple[Array, Array]:
    """The numerators and denominators of `CLASSIFICATION`, from the four cells of the table of calls.

    `commoner` says whether the event is the commoner outcome.
    """
    hits, misses, alarms, rejections = cells
    events, others = hits + misses, alarms + rejections
    right = [hits + rejections, np.where(commoner, events, others), hits, rejections, hits, rejections]
    among = [events + others, events + others, events, others, hits + alarms, rejections + misses]
    return np.array(right), np.array(among)


def _classification(scored: Scored, log_odds: Array, threshold: float) -> dict[str, _Measured]:
    events, others = scored.amounts()
    called = is_called(log_odds, threshold)
    cells = np.array([events * called, events * ~called, others * called, others * ~called])
    totals = cells.sum(axis=1)
    right, among = classification_parts(np.eye(4), totals[:2].sum() > totals[2:].sum())
    values, each = right @ totals / (among @ totals), scored.rows.weight / scored.rows.subjects
    # Every metric is a ratio of sums of the four cells, so their covariance serves all six.
    indicators = np.array([called, ~called]) * 1.0
    nothing = np.zeros_like(indicators)
    between = scored.covariance((events, np.vstack([indicators, nothing])), (others, np.vstack([nothing, indicators])))
    slopes = (right - values[:, None] * among) / (among @ totals)[:, None]
    variances = np.einsum("mc,cd,md->m", slopes, between, slopes)
    sizes = (among @ totals) ** 2 / (among @ (cells @ each * np.repeat(scored.shift or (1, 1), 2)))  # Kish's
    return dict(zip(CLASSIFICATION, zip(values, variances, sizes)))


def ranked(log_odds: Array, tie: float) -> tuple[Array, Array]:
    """The order of the rows from the lowest prediction up, and where in it each distinct prediction starts."""
    order = np.argsort(log_odds)
    return order, np.flatnonzero(np.diff(log_odds[order], prepend=-np.inf) > tie)


def _auc(scored: Scored, log_odds: Array) -> _Measured:
    """DeLong's placements: the share of non-events below each event, and of events above each non-event."""
    events, others = scored.amounts()
    order, starts = ranked(log_odds, scored.tie)
    group = np.empty(len(log_odds), np.intp)
    group[order] = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(log_odds)))
    cases, controls = (np.bincount(group, each) / each.sum() for each in (events, others))
    below, above = np.cumsum(controls) - controls / 2, 1 - np.cumsum(cases) + cases / 2
    auc = min(cases @ below, 1.0)
    size = scored.attrs["events"], scored.attrs["n"] - scored.attrs["events"]
    kinds = []
    for amount, placements, count in zip((events, others), (below, above), size):
        unbiased = np.sqrt(np.divide(count, count - 1)) if scored.units is None else 1.0
        kinds.append((amount, ((placements - auc) * (unbiased / amount.sum()))[None, group]))
    return auc, scored.covariance(*kinds)[0, 0], np.nan


def _calibration(scored: Scored, log_odds: Array) -> dict[str, _Measured]:
    events, others = scored.amounts()
    risk, total = LOGIT.mean(log_odds), events.sum() + others.sum()
    brier = (events @ (1 - risk) ** 2 + others @ risk**2) / total
    spread = scored.covariance((events, (1 - risk[None]) ** 2 - brier), (others, risk[None] ** 2 - brier))
    found = {"brier": (brier, spread[0, 0] / total**2, np.nan)}
    if contradicted(log_odds, events, others):
        return found | dict.fromkeys(CALIBRATION, (np.nan,) * 3)
    level, intercept, slope = intercept_and_slope(log_odds[None], events, others)[0]
    x, used = np.array([np.ones(len(log_odds)), log_odds]), np.abs(log_odds) < CERTAIN
    return found | {
        "calibration_intercept": (
            level,
            covariance_of(scored, x[:1], level + log_odds, Binomial(), used)[0][0, 0],
            np.nan,
        ),
        "calibration_slope": (
            slope,
            covariance_of(scored, x, intercept + slope * log_odds, Binomial(), used)[0][1, 1],
            np.nan,
        ),
    }


def _several(scored: Scored, shares: Array) -> dict[str, _Measured]:
    weight, y = scored.rows.weight * 1, scored.rows.y.astype(np.intp)
    called = (shares >= shares.max(axis=0) - TIE).argmax(axis=0)
    brier = (shares**2).sum(axis=0) - 2 * shares[y, np.arange(len(y))] + 1
    values = np.array([called == y, np.bincount(y, weight).argmax() == y, brier])
    means = values @ weight / weight.sum()
    variances = scored.covariance((weight, (values - means[:, None]) / weight.sum())).diagonal()
    size = weight.sum() ** 2 / (weight**2 / scored.rows.subjects).sum()
    return dict(zip(("accuracy", "baseline_accuracy", "brier"), zip(means, variances, (size, size, np.nan))))
