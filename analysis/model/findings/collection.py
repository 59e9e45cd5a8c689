"""The findings of a fit: what was seen, what it does to the results, and what to do."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np
from scipy import special

from analysis.arrays import Array
from analysis.design.contrasts import Factor
from analysis.design.matrix.blocks import Block
from analysis.design.model_design import Design
from analysis.families.base import MeanKind
from analysis.families.links import EffectScale
from analysis.findings import Finding
from analysis.messages import counted, listing
from analysis.model.covariance.matrix import by_row
from analysis.model.findings.separation import penalty_for, separation_finding
from analysis.model.model import Model
from analysis.model.requirements import BIAS_SIMULATION, PROFILE_INTERVALS
from analysis.rows.rows import Rows
from analysis.rows.summaries import level_counts

EVENTS_PER_PARAMETER = 10
_VERY_FEW_EVENTS = 5  # for each parameter: from here bias is common, not just possible
_MANY_DROPPED = 0.2
_SPARSE_LEVEL = 5
_MOST_CODES = 7
_OVERDISPERSED = 1.5  # standard errors are then a fifth too small
_MUCH_OVERDISPERSED = 2.0
_OFTEN_OUT_OF_RANGE = 0.05
_FEW_CLUSTERS = 20
_MOST_NAMED = 5
_FREE_SPLINE = re.compile(r"\b(cr|cc|te)\(")
_INVOLVED = 1e-8  # share of a null direction above which a column takes part in it
_ROUNDING = 1e-9  # of a fitted probability


def _severity(serious: object) -> Literal["note", "warning"]:
    return "warning" if serious else "note"


def collect_findings(model: Model) -> tuple[Finding, ...]:
    checks = (
        _not_converged, separation_finding, _boundary, _aliased, _rows_dropped, _few_events, _overdispersion,
        _out_of_range, _few_clusters, _similar_levels, _sparse_levels, _integer_coded,
    )  # fmt: skip
    return tuple(finding for check in checks for finding in check(model))


def _not_converged(model: Model) -> Iterator[Finding]:
    if not model.maximum.converged:
        yield Finding(
            "not-converged",
            "warning",
            "The fit did not reach a well-defined maximum, so none of its numbers can be trusted. Look for extreme "
            "values in the predictors, the offset and the weights, simplify the model, or add a small ridge=.",
        )


def _count_fitted(model: Model, holds: Callable[[Array], Array]) -> float:
    """The subjects whose fitted mean meets a condition."""
    return model.problem.matrix.total(lambda block, rows: rows.subjects @ holds(model.fitted_mean(block, rows)))


def _boundary(model: Model) -> Iterator[Finding]:
    if model.maximum.boundary is None:
        return
    edges, other = ([1], "poisson") if model.link.effect_scale is EffectScale.LOG_MEAN else ([0, 1], "gaussian")
    count = _count_fitted(model, lambda mean: np.isin(mean, edges))
    profile = "" if not PROFILE_INTERVALS.are_met(model) else 'profile limits (interval="profile"), '
    yield Finding(
        "boundary",
        "warning",
        f"The best fit under the {model.link.name} link puts {count:,.0f} of {model.nobs:,} fitted "
        f"probabilities exactly at {' or '.join(map(str, edges))}. The estimates are the true "
        "maximum, but their standard errors take those probabilities as known, so "
        "Wald limits are too narrow and p-values too small. "
        f'Use {profile}the logit link with risk_effects, or family="{other}".',
    )


def _aliased(model: Model) -> Iterator[Finding]:
    rank, names = model.problem.rank, model.design.coding.names
    if not len(rank.aliased):
        return
    involved = np.abs(rank.null) * rank.scale > _INVOLVED
    causes = [
        _repetition(names[column], [names[j] for j in np.flatnonzero(row) if j != column])
        for column, row in zip(rank.aliased[:_MOST_NAMED], involved)
    ]
    if (more := len(rank.aliased) - _MOST_NAMED) > 0:
        causes.append(f"{counted(more, 'more column')} add{'s' * (more == 1)} nothing either")
    repeats, one = involved.sum(axis=1).max() > 1, len(rank.aliased) == 1
    effect = (
        f"So {'it has' if one else 'they have'} no coefficient"
        f"{', and the coefficients of the columns repeated stand for both' * bool(repeats)}. "
        "Predictions for the fitted rows are not affected."
    )
    if model.options.ridge:
        effect = "The ridge alone decides such coefficients."
    remedy = "Remove a redundant term, or merge levels that leave a cell empty."
    if all(_FREE_SPLINE.search(names[j]) and "constraints" not in names[j] for j in rank.aliased):
        remedy = "This kind of spline holds a constant of its own: write constraints='center' among its arguments."
    message = f"{'; '.join(causes)}. {effect} {remedy}"
    yield Finding("aliased", _severity(not model.options.ridge), message, tuple(names[j] for j in rank.aliased))


def _repetition(name: str, others: list[str]) -> str:
    if others in ([], ["Intercept"]):
        return f"{name} is {'the same' if others else 'zero'} in every row"
    return f"{name} {'repeats' if len(others) == 1 else 'is a combination of'} {listing(others, 5, quote=False)}"


def _rows_dropped(model: Model) -> Iterator[Finding]:
    dropped_rows = model.design.dropped_rows
    if dropped_rows.dropped:
        share = dropped_rows.dropped / dropped_rows.read
        causes = listing((f"{name} ({size:,.0f})" for name, size in dropped_rows.missing.items()), quote=False)
        yield Finding(
            "rows-dropped",
            _severity(share > _MANY_DROPPED),
            f"{dropped_rows.dropped:,.0f} of {dropped_rows.read:,.0f} rows ({share:.1%}) "
            f"{'was' if dropped_rows.dropped == 1 else 'were'} left out for a missing or undefined value of {causes}. "
            "The results describe the complete rows, which may differ from the rest; check why values are missing.",
            tuple(dropped_rows.missing),
        )


def events_per_parameter(model: Model) -> tuple[float, int]:
    """The subjects with the rarer outcome, and the slopes that they must support."""
    totals, slopes = model.totals, len(model.problem.rank.kept) - (model.problem.constant is not None)
    if model.family.is_ordinal:  # all thresholds share the slopes, so the most even split counts
        below = np.cumsum(totals.outcomes)[:-1]
        return float(np.minimum(below, totals.subjects - below).max()), slopes
    return float(np.minimum(totals.outcomes, totals.subjects - totals.outcomes).min()), slopes


def _few_events(model: Model) -> Iterator[Finding]:
    if model.family.is_least_squares or not (model.outcome.is_binary or model.outcome.is_multiclass):
        return
    events, slopes = events_per_parameter(model)
    if events < EVENTS_PER_PARAMETER * slopes:
        penalised = model.options.firth or model.options.ridge
        remedy = "Use fewer predictors or a ridge penalty (ridge=)."
        if penalised:
            remedy = "The penalty counters the bias, but it adds no information."
        elif not model.outcome.is_multiclass:
            shown = "simulate_bias shows by how much. " if BIAS_SIMULATION.are_met(model) else ""
            remedy = f"{shown}Use fewer predictors, or {penalty_for(model)}."
        rarer = "The rarest outcome" if model.outcome.is_multiclass else "The rarer outcome"
        if model.family.is_ordinal:
            rarer = "Split as evenly as its order allows, the outcome's rarer side"
        yield Finding(
            "few-events",
            _severity(events < _VERY_FEW_EVENTS * slopes and not penalised),
            f"{rarer} has {counted(events, 'observation')} for {counted(slopes, 'parameter')}, "
            f"{math.floor(10 * events / slopes) / 10:.1f} each, where about {EVENTS_PER_PARAMETER} are needed. "
            f"Maximum likelihood then tends to exaggerate coefficients. {remedy}",
        )


def dispersion(model: Model) -> tuple[float, float, float] | None:
    """Pearson's chi-squared over its degrees of freedom, those degrees and the p-value; for counts and `trials`."""
    df = model.totals.units - model.problem.size
    grouped = model.totals.subjects > model.totals.units  # some row holds several trials
    of_counts = grouped or (model.family.mean_kind is MeanKind.COUNT and not model.outcome.is_binary)
    if not of_counts or df <= 0 or model.options.weights:
        return None

    def pearson(block: Block, rows: Rows) -> Any:
        mean = model.fitted_mean(block, rows)
        variance = model.family.variance(mean)  # type: ignore[attr-defined]
        return rows.weight @ np.where(variance > 0, (rows.y - mean) ** 2 / variance, 0)

    statistic = by_row(model.design, model.problem).total(pearson)
    return statistic / df, df, float(special.chdtrc(df, statistic))


def _overdispersion(model: Model) -> Iterator[Finding]:
    if model.covariance.is_robust or (found := dispersion(model)) is None:
        return
    ratio, _, p_value = found
    if ratio > _OVERDISPERSED and p_value < 0.01:
        yield Finding(
            "overdispersion",
            _severity(ratio > _MUCH_OVERDISPERSED),
            f"The outcome varies {ratio:,.1f} times as much as the {model.family.name} model allows, "
            "so standard errors "
            f'are too small by a factor of about {ratio**0.5:,.1f}, and p-values too small. Refit with cov="HC3", or '
            "with cluster= if rows share a subject.",
        )


def _out_of_range(model: Model) -> Iterator[Finding]:
    rates = model.family.mean_kind is MeanKind.COUNT and model.options.offset  # an expected count may exceed 1
    if not model.outcome.is_binary or model.family.is_binary or rates:
        return
    if count := _count_fitted(model, lambda mean: np.abs(mean - 0.5) > 0.5 + _ROUNDING):
        yield Finding(
            "out-of-range",
            _severity(count > _OFTEN_OUT_OF_RANGE * model.nobs),
            f"{count:,.0f} of {model.nobs:,} fitted probabilities ({count / model.nobs:.1%}) lie outside 0 to 1. "
            "Average comparisons may still serve, but single predictions do not. For risks, use the logit link with "
            "risk_effects.",
        )


def _few_clusters(model: Model) -> Iterator[Finding]:
    if 0 < (clusters := model.design.clusters) < _FEW_CLUSTERS:
        yield Finding(
            "few-clusters",
            "note",
            f"There are only {clusters} clusters. Clustered standard errors tend to be too small with fewer than about "
            f"{_FEW_CLUSTERS}, so read the limits as too narrow.",
            (str(model.options.cluster),),
        )


def _similar_levels(model: Model) -> Iterator[Finding]:
    named = [(factor.name, factor.levels) for factor in model.design.factors.values()]
    for name, levels in dict([*named, (model.outcome.name, model.outcome.levels)]).items():
        spellings: dict[str, list[str]] = {}
        for level in (level for level in levels if isinstance(level, str)):
            plain = " ".join(unicodedata.normalize("NFKC", level).casefold().split())
            spellings.setdefault(
                re.sub(r"(?<=[^\W\d])[ _-](?=[^\W\d])", "", plain) if len(plain) > 4 else plain, []
            ).append(level)
        if alike := [listing(each) for each in spellings.values() if len(each) > 1]:
            yield Finding(
                "similar-levels",
                "warning",
                f"{name} has levels that differ only in case or spacing: {'; '.join(alike[:5])}. Each is fitted as a "
                "level of its own. If they mean the same, give them one spelling.",
                (name,),
            )


def _rare_levels(model: Model, factor: Factor) -> dict[Any, float]:
    """The rows at each rare level. Under model-based errors, a few rows that hold many events are not rare."""
    rare = {level: size for level, size in factor.level_sizes.items() if size < _SPARSE_LEVEL}
    if not rare or model.family.mean_kind is not MeanKind.COUNT or model.covariance.is_robust:
        return rare
    code, size = factor.expression.code, len(factor.level_sizes)
    events = model.design.distinct.total(lambda rows: np.bincount(rows.factors[code], rows.y * rows.subjects, size))
    return {
        level: rare[level]
        for level, count in zip(factor.level_sizes, events)
        if level in rare and count < _SPARSE_LEVEL
    }


def _sparse_levels(model: Model) -> Iterator[Finding]:
    robust = model.covariance.is_robust
    for name, factor in {
        factor.name: factor for factor in model.design.factors.values() if factor.is_categorical
    }.items():
        if sparse := _rare_levels(model, factor):
            sizes = (f"{listing([level])} ({counted(size, 'row')})" for level, size in sparse.items())
            yield Finding(
                "sparse-levels",
                # A robust error is learnt from a level's own residuals, and one or two rows leave almost none.
                _severity(robust and min(sparse.values()) <= 2),
                f"{name} has {'a rare level' if len(sparse) == 1 else 'rare levels'}: "
                f"{listing(sizes, _MOST_NAMED, quote=False)}. Comparisons with such a level are imprecise"
                f"{', and robust standard errors understate that' * robust}. Consider merging it with a similar one.",
                (name,),
            )


def _integer_coded(model: Model) -> Iterator[Finding]:
    design = model.design
    uses = Counter(name for factor in design.factors.values() for name in factor.expression.variables)
    bare = {
        code: each.name for code, each in design.factors.items() if each.expression.column and not each.is_categorical
    }
    bare = {code: name for code, name in bare.items() if uses[name] == 1}
    likely = set().union(*design.distinct.gather(lambda part: _with_small_codes(part, list(bare.values()))))
    spans = {code: span for code, name in bare.items() if name in likely and (span := _span_of_codes(design, name))}
    if spans:
        names = tuple(bare[code] for code in spans)
        subjects = listing((f"{name} ({span})" for name, span in zip(names, spans.values())), quote=False)
        yield Finding(
            "integer-coded",
            "note",
            f"{subjects} {'takes' if len(spans) == 1 else 'each take'} only a few whole numbers, which are fitted as "
            f"equal steps. If they are codes for categories, write C({next(iter(spans))})"
            f"{' and so on' * (len(spans) > 1)}; linearity_test compares the two.",
            names,
        )


def _with_small_codes(rows: Rows, names: list[str]) -> set[str]:
    """A glance that rules out measurements and 0/1 columns."""
    columns: dict[str, Any] = {name: rows.variables[name] for name in names if len(rows)}
    return {name for name, x in columns.items() if float(x[0]).is_integer() and 2 <= x.max() <= _MOST_CODES}


def _span_of_codes(design: Design, name: str) -> str | None:
    """Such as "1 to 4", for a column that takes a few consecutive values."""
    values = list(level_counts(design.distinct, lambda part: part.variables[name], _MOST_CODES))
    consecutive = len(values) >= 3 and values[0] in (0, 1) and (np.diff(values) == 1).all()
    return f"{values[0]:g} to {values[-1]:g}" if consecutive else None
