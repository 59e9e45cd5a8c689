"""Optimism by the bootstrap (Efron, 1983; Harrell, Lee and Mark, 1996).

Each resample is refitted and judged twice: on itself, and on the original rows. The mean difference is how much a fit
of this size flatters itself.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from analysis.arrays import Array
from analysis.engines.boundary import interior_point
from analysis.errors import AnalysisError
from analysis.families.links import FAR, LOGIT, EffectScale
from analysis.inference.replicates import Replicator, check_repeats, patterns_of
from analysis.model.findings.sample_size import events_per_parameter
from analysis.model.model import FittedModel, Model
from analysis.model.question import question
from analysis.model.requirements import BINARY_FAMILY, ROWS_IN_ONE_PLACE
from analysis.prediction.calibration import REMOTE, intercept_and_slope, narrow_bins
from analysis.prediction.metrics import CLASSIFICATION, classification_parts, is_called, performance
from analysis.prediction.scored_rows import CERTAIN, TIE, log_odds_of
from analysis.rows.rows import Rows, is_ones
from analysis.rows.table import all_rows

# A decrement, for each subject with the rarer outcome, at which the last Newton step moves η by about 0.01. The error
# that it leaves is the square of that.
_TOLERANCE = 2e-5
_LOOSEST = 0.1
_RARER = 10  # a risk that tends to 0 is judged as 1 / (this × subjects), or as the most extreme finite one
_BINS = 1_000
_WIDEST = 30  # range of the log odds, in standard deviations, up to which those bins are narrow


@question(BINARY_FAMILY, ROWS_IN_ONE_PLACE)
def validate(model: FittedModel, resamples: int = 200, seed: int = 0, threshold: float = 0.5) -> pd.DataFrame:
    """The performance to expect on new subjects from the same population, as R's `rms::validate`.

    The index is `metric`, as in `performance`, whose `threshold` this takes too. The columns are `apparent`,
    `optimism` and `corrected`, which is the first less the second. Subjects are resampled; under `trials` the rows,
    under `cluster` the clusters, and in a case-control sample cases and controls apart. Knots and centres stay as they
    were learnt, and any choice of predictors that looked at the outcome is not corrected for.

    `attrs` holds the `resamples` used, their `unit`, and how many of them were `separated` or `lost_level` (a rare
    level was not drawn; its rows are then predicted at the resample's overall risk). Those that `failed`, by holding
    a single outcome, are left out. `attrs["monte_carlo_error"]` is the standard error of each optimism.

    >>> import analysis
    >>> rng = np.random.default_rng(1)
    >>> noise = pd.DataFrame(rng.normal(size=(100, 5)), columns=list("abcde")).assign(y=rng.integers(0, 2, 100))
    >>> auc = validate(analysis.fit("y ~ a + b + c + d + e", noise)).loc["auc"]
    >>> bool(auc["corrected"] < auc["apparent"] - 0.05)
    True
    """
    check_repeats("resamples", resamples, seed)
    apparent = performance(model, threshold=threshold)["estimate"]
    units, problem, solution = _units(model), model.problem, model.source.solution
    ordinary = solution.maximum.is_ordinary
    theta = solution.theta if ordinary else _inside(model)
    replicator = Replicator(
        problem.with_likelihood(separation=None), units.patterns, theta, () in model.design.coding.terms
    )
    tolerance = min(_TOLERANCE * events_per_parameter(model)[0], _LOOSEST)
    unit = problem.target.loglik_scale
    original = units.amounts[0] / unit, units.amounts[1] / unit
    judge = _Judge(model, threshold, "brier" in apparent.index, tolerance)

    def work(rng: np.random.Generator, size: int) -> tuple[Any, ...]:
        events, weights = units.draw(rng, size)
        fits = replicator.fit(events, weights, _TOLERANCE if problem.target.firth else tolerance)
        failed = fits.failed | (events.sum(axis=1) == 0) | (events == weights).all(axis=1)
        gaps = judge.optimism(fits.eta, fits.diverging, (events / unit, (weights - events) / unit), original)
        return gaps[:, ~failed], fits.lost[~failed], fits.diverging[~failed].any(axis=1)

    batches = zip(*replicator.batches(resamples, seed, "Resampling", work))
    gaps, lost, separated = (np.concatenate(each, axis=-1) for each in batches)
    counted = np.isfinite(gaps).sum(axis=1)
    optimism = np.nansum(gaps, axis=1) / counted
    errors = np.sqrt(np.nansum((gaps - optimism[:, None]) ** 2, axis=1) / (counted * (counted - 1)))
    columns = np.column_stack([apparent, optimism, apparent.to_numpy() - optimism])
    table = pd.DataFrame(columns, apparent.index, ["apparent", "optimism", "corrected"])
    table.attrs.update(
        resamples=len(lost),
        lost_level=int(lost.sum()),
        separated=int(separated.sum()),
        failed=int(resamples - len(lost)),
        unit=units.name,
        seed=seed,
        threshold=threshold,
        monte_carlo_error=dict(zip(apparent.index, errors.tolist())),
    )
    return table


def _inside(model: Model) -> Array:
    """A point at which every fitted probability lies strictly between 0 and 1."""
    problem = model.problem.with_likelihood(separation=None)
    start = interior_point(problem, problem.start) if problem.family.is_bounded else None
    return problem.start if start is None else start


@dataclass(frozen=True, eq=False)
class _Units:
    """What is resampled: `counts` copies of each kind of unit, within `strata`.

    One copy adds `events` and `weights` to the patterns: by a sparse (patterns, units) matrix, or by a vector where
    each unit is a pattern.
    """

    name: str
    patterns: Rows
    amounts: tuple[Array, Array]
    counts: Array
    strata: list[Any]
    events: Any
    weights: Any

    def copies(self, rng: np.random.Generator, size: int) -> Array:
        """How often each kind of unit is drawn, (resamples, units)."""
        copies = np.empty((size, len(self.counts)))
        for stratum in self.strata:
            counts = self.counts[stratum]
            total = round(counts.sum())
            if total == len(counts):
                picks = rng.integers(0, total, (size, total)) + np.arange(size)[:, None] * total
                copies[:, stratum] = np.bincount(picks.ravel(), minlength=size * total).reshape(size, total)
            else:
                copies[:, stratum] = rng.multinomial(total, counts / total, size)
        return copies

    def draw(self, rng: np.random.Generator, size: int) -> tuple[Array, Array]:
        copies = self.copies(rng, size)
        if sparse.issparse(self.weights):
            return np.ascontiguousarray(copies @ self.events.T), np.ascontiguousarray(copies @ self.weights.T)
        return copies * self.events, copies * self.weights


def _units(model: Model) -> _Units:
    design, options = model.design, model.options
    merged = not (options.weights or options.trials or options.cluster)
    rows = all_rows(design.distinct if merged else design.rows, "validate")
    patterns, pattern = patterns_of(rows)
    places = np.arange(len(rows)) if pattern is None else pattern
    events, others = (np.bincount(places, rows.weight * each) for each in (rows.y, 1 - rows.y))
    name, unit, counts, y, weight = "subjects", None, rows.count, rows.y, rows.weight / rows.count
    if rows.cluster is not None:
        name, unit, counts, weight = "clusters", rows.cluster, np.ones(design.clusters), rows.weight
    elif options.trials:
        name = "rows"
    elif merged and (pattern is not None or not is_ones(rows.count)):  # subjects of a pattern and outcome are alike
        counts = np.rint(np.append(events, others))
        y, places = np.divmod(np.flatnonzero(counts), len(events))
        counts, y, weight, pattern = counts[counts > 0], 1.0 - y, np.ones(len(y)), places
    adds: list[Any] = [weight * y, weight]
    if pattern is not None or unit is not None:
        entries = places, np.arange(len(places)) if unit is None else unit
        adds = [sparse.csr_array((each, entries), (len(patterns), len(counts))) for each in adds]
    if counts.sum() < 2:
        raise AnalysisError(f"validate resamples the {name}, and there is only one. Give it a row for each subject.")
    strata: list[Any] = [slice(None)]
    if options.case_control and name == "subjects":
        strata = [np.flatnonzero(y == outcome) for outcome in (0, 1)]
    return _Units(name, replace(patterns, weight=events + others), (events, others), counts, strata, *adds)


@dataclass(frozen=True, eq=False)
class _Judge:
    """The metrics of `performance` for a batch of predictions, without their errors. Without `risks`, only the AUC."""

    model: Model
    threshold: float
    risks: bool
    tolerance: float

    def optimism(self, eta: Array, diverging: Array, own: tuple[Array, Array], original: tuple[Array, Array]) -> Array:
        """Each metric on the resample less that on the original rows, (metrics, batch)."""
        model = self.model
        log_odds = log_odds_of(model.family.link, eta)
        order = np.argsort(log_odds, axis=1)
        flat = order + np.arange(len(log_odds))[:, None] * log_odds.shape[1]
        tied = np.diff(log_odds.take(flat), axis=1) <= TIE
        auc = _auc(tied, *(each.take(flat) for each in own)) - _auc(tied, *(each.take(order) for each in original))
        if not self.risks:
            return auc[None]
        called, risk = is_called(log_odds, self.threshold) * 1.0, LOGIT.mean(log_odds)
        gaps = _rates(called, risk, *own) - _rates(called, risk, *original)
        gaps[CLASSIFICATION.index("baseline_accuracy")] = 0  # it fits nothing
        complete, capped = np.zeros(len(log_odds), bool), log_odds
        if diverging.any():
            # One such row that proves wrong would take the slope to zero, and leaving them out would flatter it.
            cap = (
                np.where(diverging, 0, np.abs(log_odds))
                .max(axis=1, keepdims=True)
                .clip(np.log(_RARER * model.nobs), CERTAIN)
            )
            capped, log_odds = (
                np.where(diverging, log_odds.clip(-cap, cap), log_odds),
                np.where(diverging, FAR, log_odds),
            )
            complete = (diverging | (own[0] + own[1] == 0)).all(axis=1)
        lines = -self._calibration(capped, *original)
        lines += np.array([0, 1]) if self.calibrated else self._calibration(log_odds, *own)
        lines[complete, 1] = 1  # complete separation is infinite confidence, and the slope that undoes it is zero
        return np.vstack([gaps[:-1], auc, gaps[-1], lines.T])

    def _calibration(self, log_odds: Array, events: Array, others: Array) -> Array:
        """The intercept and the slope, (batch, 2); from narrow bins, where the rows are many and have no outliers."""
        if log_odds.shape[1] > 4 * _BINS and _is_compact(log_odds):
            bins = [
                narrow_bins(each, cases, controls, _BINS)
                for each, cases, controls in zip(*np.broadcast_arrays(log_odds, events, others))
            ]
            log_odds, events, others = (np.array([each[k] for each in bins]) for k in range(3))
        return intercept_and_slope(log_odds, events, others, self.tolerance)[:, ::2]

    @property
    def calibrated(self) -> bool:
        """Whether the score equations make the intercept 0 and the slope 1 on the rows fitted."""
        options = self.model.options
        plain = not (options.firth or options.ridge or options.offset)
        return (
            plain and self.model.link.effect_scale is EffectScale.LOG_ODDS and self.model.problem.constant is not None
        )


def _is_compact(log_odds: Array) -> bool:
    low, high = log_odds.min(axis=1), log_odds.max(axis=1)
    return bool(
        (np.maximum(high, -low) < REMOTE).all() and (high - low < _WIDEST * log_odds[:, ::16].std(axis=1)).all()
    )


def _auc(tied: Array, events: Array, others: Array) -> Array:
    """For amounts in the order of the predictions; `tied` marks each that equals the one before it."""
    below = np.cumsum(others, axis=1)
    pairs = below[:, -1] * events.sum(axis=1)
    wins = np.einsum("bn,bn->b", events, below) - np.einsum("bn,bn->b", events, others) / 2
    for member in np.flatnonzero(tied.any(axis=1)):
        starts = np.flatnonzero(np.append(True, ~tied[member]))
        cases, controls = (np.add.reduceat(each[member], starts) for each in (events, others))
        wins[member] = cases @ (np.cumsum(controls) - controls / 2)
    return wins / pairs


def _rates(called: Array, risk: Array, events: Array, others: Array) -> Array:
    """The metrics of classification and then the Brier score. The amounts may be shared by the batch."""
    cases, controls = events.sum(axis=-1), others.sum(axis=-1)
    hits, alarms = np.vecdot(called, events), np.vecdot(called, others)
    right, among = classification_parts((hits, cases - hits, alarms, controls - alarms), cases > controls)
    brier = cases + np.vecdot(risk, risk * (events + others) - 2 * events)
    return np.vstack([np.where(among > TIE * (cases + controls), right / among, np.nan), brier / (cases + controls)])
