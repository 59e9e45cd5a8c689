"""Propensity scores, the weights that they give, and the balance that those weights reach."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from analysis.arrays import Array
from analysis.effects.variable_choice import measured
from analysis.errors import AnalysisError, check_choice, warn
from analysis.findings import Finding, Topic
from analysis.messages import Message
from analysis.model.estimates import labelled
from analysis.model.model import FittedModel, Model
from analysis.model.question import question
from analysis.model.requirements import BINARY_FAMILY, ROWS_IN_ONE_PLACE, SAMPLE_OF_A_POPULATION
from analysis.model.row_predictions import predict
from analysis.rows.rows import Rows
from analysis.rows.table import Local, all_rows
from analysis.study.balance import spreads, standardised_difference
from analysis.study.table_one import column_of, outcome_shares

_LOPSIDED = np.log(20)  # log odds of treatment, against the sample's, beyond which one group is all but absent
_POOR_OVERLAP = 0.1  # share of subjects without a counterpart, from which a warning is due


@dataclass(frozen=True, eq=False)
class Propensity:
    """`scores` and `weights` have the index of the rows used, so `data.assign(w=result.weights)` aligns.

    `balance` has the index `(variable, level)` and the standardised differences `before` and `after` weighting, both
    in the unweighted groups' pooled standard deviation. `effective_size` is Kish's, for each group.
    """

    estimand: str
    scores: pd.Series
    weights: pd.Series
    balance: pd.DataFrame
    effective_size: dict[str, float]
    findings: tuple[Finding, ...]

    def __repr__(self) -> str:
        sizes = ", ".join(f"{size:,.0f} {group}" for group, size in self.effective_size.items())
        heading = f"Propensity weights for the {self.estimand}; effective sample size {sizes}"
        return "\n\n".join([heading, self.balance.round(3).to_string(), *map(str, self.findings)])


@question(BINARY_FAMILY, SAMPLE_OF_A_POPULATION, ROWS_IN_ONE_PLACE)
def propensity(model: FittedModel, estimand: str = "ATE") -> Propensity:
    """Scores, weights and balance from a binomial model of treatment.

    With a score e, the treated and the untreated get the weights 1/e and 1/(1 − e) for the "ATE" (everyone), 1 and
    e/(1 − e) for the "ATT" (the treated), and 1 − e and e for "overlap" (Li, Morgan and Zaslavsky 2018). They include
    the fit's own sampling weights. Pass them to `fit(weights=)`, whose errors then take them as known. A warning says
    where the groups do not overlap.

    >>> from analysis import fit
    >>> table = pd.DataFrame({"old": [0, 0, 1, 1], "treated": [0, 1, 0, 1], "n": [40, 10, 20, 30]})
    >>> propensity(fit("treated ~ old", table, counts="n")).weights.round(2).tolist()
    [1.25, 5.0, 2.5, 1.67]
    """
    check_choice("estimand", estimand, ("ATE", "ATT", "overlap"))
    if model.outcome.trials:
        raise AnalysisError(
            "A row of a fit with trials= holds treated and untreated alike, so it has no one weight. "
            "Give each its own row, with counts=."
        )
    rows, scores = all_rows(model.design.rows, "propensity"), predict(model, None, "response").rename("score")
    score = scores.to_numpy()
    own = np.where(rows.y == 1, score, 1 - score)
    tilt = {"ATE": 1.0, "ATT": score, "overlap": score * (1 - score)}[estimand] / own
    weighted = replace(rows, weight=rows.weight * tilt)
    members, weights = outcome_shares(rows), weighted.weight / rows.count
    sizes = (members @ weighted.weight) ** 2 / (members @ (weighted.weight * weights))
    findings = _overlap(rows, score, estimand)
    for finding in findings:
        warn(finding.message)
    return Propensity(
        estimand,
        scores,
        pd.Series(weights, scores.index, name="weight"),
        _balance(model, rows, weighted),
        dict(zip(("untreated", "treated"), sizes.tolist())),
        findings,
    )


def _balance(model: Model, rows: Rows, weighted: Rows) -> pd.DataFrame:
    listed = measured(model)
    before, after = (spreads(Local([each]), list(map(column_of, listed)), outcome_shares) for each in (rows, weighted))
    labels, values = [], []
    for variable, was, now in zip(listed, before, after):
        gaps = [standardised_difference(each.mean, was.variance) for each in (was, now)]
        for level, pair in zip(variable.levels or [""], zip(*gaps)):
            if len(variable.levels) != 2 or level != variable.reference:  # of two levels, one mirrors the other
                labels.append((variable.name, level))
                values.append(pair)
    return pd.DataFrame(values, labelled(labels, ["variable", "level"]), ["before", "after"], dtype=float)


def _overlap(rows: Rows, score: Array, estimand: str) -> tuple[Finding, ...]:
    treated, weight = rows.y == 1, np.ascontiguousarray(rows.weight)
    low = max(score[treated].min(), score[~treated].min())
    high = min(score[treated].max(), score[~treated].max())
    lean = special.logit(score) - special.logit(weight @ treated / weight.sum())
    alone = (score < low - 1e-9) | (score > high + 1e-9) | (np.abs(lean) > _LOPSIDED)
    share = weight @ alone / weight.sum()
    if share <= _POOR_OVERLAP and ((score > 0) & (score < 1)).all():
        return ()
    remedy = (
        "These weights leave such subjects nearly out, so the result is not about them."
        if estimand == "overlap"
        else 'Weights cannot balance such subjects, and the result may rest on a few rows. Use estimand="overlap", or '
        "keep only the kinds of subject that both groups hold."
    )
    message = (
        f"The groups do not overlap well: {share:.1%} of the subjects have a score at which the other group is absent "
        f"or very rare. {remedy}"
    )
    return (Topic("poor-overlap", Message("Poor overlap")).found(message),)
