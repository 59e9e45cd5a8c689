"""The findings of a fit: what was seen, what it does to the results, and what to do."""

import math
import re
import unicodedata
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from scipy import special

from analysis.design.blocks import Block
from analysis.design.columns import Coded
from analysis.design.rows import Rows
from analysis.design.summaries import level_counts
from analysis.errors import listing
from analysis.findings import Finding
from analysis.model.covariance import by_row
from analysis.model.fitted import Fit
from analysis.model.separated import separation_finding

EVENTS_PER_PARAMETER = 10
_VERY_FEW_EVENTS = 5  # for each parameter: from here bias is common, not just possible
_MANY_DROPPED = 0.2
_SPARSE_LEVEL = 5
_MOST_CODES = 7
_OVERDISPERSED = 1.5  # standard errors are then a fifth too small
_OFTEN_OUT_OF_RANGE = 0.05
_FEW_CLUSTERS = 20


def _severity(serious: object) -> Literal["note", "warning"]:
    return "warning" if serious else "note"


def notice(model: Fit) -> tuple[Finding, ...]:
    checks = (
        _not_converged, separation_finding, _boundary, _aliased, _rows_dropped, _few_events, _overdispersion,
        _out_of_range, _few_clusters, _similar_levels, _sparse_levels, _integer_coded,
    )  # fmt: skip
    return tuple(finding for check in checks for finding in check(model))


def _not_converged(model: Fit) -> Iterator[Finding]:
    if not model.solution.converged:
        yield Finding(
            "not-converged",
            "warning",
            "The fit did not reach a well-defined maximum, so none of its numbers can be trusted. Look for extreme "
            "values in the predictors, the offset and the weights, simplify the model, or add a small ridge=.",
        )


def _boundary(model: Fit) -> Iterator[Finding]:
    if model.solution.edge is not None:
        other = 'family="poisson"' if model.link == "log" else 'family="gaussian"'
        yield Finding(
            "boundary",
            "warning",
            f"The best fit under the {model.link} link puts some fitted probabilities exactly at "
            f"{'1' if model.link == 'log' else '0 or 1'}. The estimates are the true maximum, but their standard "
            "errors take those probabilities as known, so Wald limits are too narrow and p-values too small. Use "
            f'profile limits (interval="profile"), {other}, or the logit link with risk_effects.',
        )


def _aliased(model: Fit) -> Iterator[Finding]:
    rank, names = model.problem.rank, model.design.coding.names
    if not len(rank.aliased):
        return
    causes = []
    for column, direction in zip(rank.aliased[:5], rank.null):
        others = [names[j] for j in np.flatnonzero(np.abs(direction) * rank.scale > 1e-8) if j != column]
        verb = "repeats" if len(others) == 1 else "is a combination of"
        cause = f"{verb} {listing(others, 5, quote=False)}" if others else "is zero in every row"
        causes.append(f"{names[column]} {cause}")
    causes += [f"{len(rank.aliased) - 5:,} more columns repeat others"] if len(rank.aliased) > 5 else []
    effect = (
        "The ridge alone decides how such columns share their coefficient."
        if model.options.ridge
        else "The data cannot tell such columns apart, so these have no coefficient, and the coefficients of those "
        "they repeat stand for both. Predictions for the fitted rows are not affected."
    )
    message = f"{'; '.join(causes)}. {effect} Remove a redundant term, or merge levels that leave a cell empty."
    yield Finding("aliased", _severity(not model.options.ridge), message, tuple(names[j] for j in rank.aliased))


def _rows_dropped(model: Fit) -> Iterator[Finding]:
    attrition = model.design.attrition
    if attrition.dropped:
        share = attrition.dropped / attrition.read
        causes = listing((f"{name} ({size:,.0f})" for name, size in attrition.missing.items()), quote=False)
        yield Finding(
            "rows-dropped",
            _severity(share > _MANY_DROPPED),
            f"{attrition.dropped:,.0f} of {attrition.read:,.0f} rows ({share:.1%}) "
            f"{'was' if attrition.dropped == 1 else 'were'} left out for a missing or undefined value of {causes}. "
            "The results describe the complete rows, which may differ from the rest; check why values are missing.",
            tuple(attrition.missing),
        )


def events_per_parameter(model: Fit) -> tuple[float, int]:
    """The subjects with the rarer outcome, and the slopes that they must support."""
    totals, slopes = model.totals, len(model.problem.rank.kept) - (model.problem.constant is not None)
    if model.family == "ordinal":  # all thresholds share the slopes, so the most even split counts
        below = np.cumsum(totals.outcomes)[:-1]
        return float(np.minimum(below, totals.subjects - below).max()), slopes
    return float(np.minimum(totals.outcomes, totals.subjects - totals.outcomes).min()), slopes


def _few_events(model: Fit) -> Iterator[Finding]:
    if model.family == "gaussian" or not (model.outcome.binary or model.outcome.several):
        return
    events, slopes = events_per_parameter(model)
    if events < EVENTS_PER_PARAMETER * slopes:
        penalised = model.options.penalty or model.options.ridge
        remedy = "Use fewer predictors or a ridge=."
        if penalised:
            remedy = "The penalty counters the bias, but it adds no information."
        elif not model.outcome.several:
            remedy = 'simulate_bias shows by how much. Use fewer predictors, or penalty="firth".'
        yield Finding(
            "few-events",
            _severity(events < _VERY_FEW_EVENTS * slopes and not penalised),
            f"The {'rarest' if model.family in ('multinomial', 'one-vs-rest') else 'rarer'} outcome has "
            f"{events:,.0f} observation{'s' * (events != 1)} for {slopes} parameter{'s' * (slopes > 1)}, "
            f"{math.floor(10 * events / slopes) / 10:.1f} each, where about {EVENTS_PER_PARAMETER} are needed. "
            f"Maximum likelihood then tends to exaggerate coefficients. {remedy}",
        )


def dispersion(model: Fit) -> tuple[float, float, float] | None:
    """Pearson's chi-squared over its degrees of freedom, those degrees and the p-value; for counts and `trials`."""
    df = model.totals.units - model.problem.kernel.size
    counted = model.outcome.trials or (model.family == "poisson" and not model.outcome.binary)
    if (
        not counted
        or df <= 0
        or model.options.weights
        or model.totals.subjects == model.totals.units * model.outcome.trials
    ):
        return None
    kernel, theta = model.problem.kernel, model.solution.theta[None]

    def pearson(block: Block, rows: Rows) -> Any:
        mean = kernel.family.mean(kernel.predictors(block, rows, theta))[0, 0]
        variance = kernel.family.variance(mean)  # type: ignore[attr-defined]
        return rows.weight @ np.where(variance > 0, (rows.y - mean) ** 2 / variance, 0)

    statistic = by_row(model.design, model.problem).total(pearson)
    return statistic / df, df, float(special.chdtrc(df, statistic))


def _overdispersion(model: Fit) -> Iterator[Finding]:
    if model.covariance.kind != "model" or (found := dispersion(model)) is None:
        return
    ratio, _, p_value = found
    if ratio > _OVERDISPERSED and p_value < 0.01:
        yield Finding(
            "overdispersion",
            "warning",
            f"The outcome varies {ratio:,.1f} times as much as the {model.family} model allows, so standard errors "
            f'are too small by a factor of about {ratio**0.5:,.1f}, and p-values too small. Refit with cov="HC3", or '
            "with cluster= if rows share a subject.",
        )


def _out_of_range(model: Fit) -> Iterator[Finding]:
    if not model.outcome.binary or model.family == "binomial":
        return
    kernel, theta = model.problem.kernel, model.solution.theta[None]

    def outside(block: Block, rows: Rows) -> Any:
        mean = kernel.family.mean(kernel.predictors(block, rows, theta))[0, 0]
        return rows.subjects @ ((mean < -1e-9) | (mean > 1 + 1e-9))

    if count := model.problem.matrix.total(outside):
        yield Finding(
            "out-of-range",
            _severity(count > _OFTEN_OUT_OF_RANGE * model.nobs),
            f"{count:,.0f} of {model.nobs:,} fitted probabilities ({count / model.nobs:.1%}) lie outside 0 to 1. "
            "Average comparisons may still serve, but single predictions do not. For risks, use the logit link with "
            "risk_effects.",
        )


def _few_clusters(model: Fit) -> Iterator[Finding]:
    if 0 < (clusters := model.design.clusters) < _FEW_CLUSTERS:
        yield Finding(
            "few-clusters",
            "note",
            f"There are only {clusters} clusters. Clustered standard errors tend to be too small with fewer than about "
            f"{_FEW_CLUSTERS}, so read the limits as too narrow.",
            (str(model.options.cluster),),
        )


def _similar_levels(model: Fit) -> Iterator[Finding]:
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


def _sparse_levels(model: Fit) -> Iterator[Finding]:
    for factor in model.design.factors.values():
        if sparse := {level: size for level, size in factor.counts.items() if size < _SPARSE_LEVEL}:
            sizes = listing((f"{listing([level])} ({size:.0f})" for level, size in sparse.items()), 5, quote=False)
            # A robust error is learnt from a level's own residuals, and one or two rows leave almost none.
            robust = model.covariance.kind != "model"
            yield Finding(
                "sparse-levels",
                _severity(robust and min(sparse.values()) <= 2),
                f"{factor.name} has fewer than {_SPARSE_LEVEL} rows at {sizes}. Comparisons with such a level are "
                f"imprecise{', and robust standard errors understate that' * robust}. Consider merging it with a "
                "similar one.",
                (factor.name,),
            )


def _integer_coded(model: Fit) -> Iterator[Finding]:
    design = model.design
    for code, factor in design.factors.items():
        name = factor.expression.column
        alone = sum(name in other.expression.variables for other in design.factors.values()) == 1
        if name is None or factor.counts or not alone or isinstance(design.examples[name], Coded):
            continue
        values = list(level_counts(design.distinct, lambda part, name=name: part.variables[name], _MOST_CODES))  # type: ignore[misc]
        if len(values) >= 3 and values[0] in (0, 1) and (np.diff(values) == 1).all():
            yield Finding(
                "integer-coded",
                "note",
                f"{name} takes only the whole numbers {values[0]:g} to {values[-1]:g} and is fitted as a number, with "
                f"equal steps. If these are codes for categories, write C({code}); linearity_test compares the two.",
                (name,),
            )
