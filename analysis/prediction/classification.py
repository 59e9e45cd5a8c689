"""Classification at a threshold. Every metric is a share, and a ratio of sums of the four cells of one table."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from analysis.arrays import Array
from analysis.prediction.measures import Share, standard_error
from analysis.prediction.sampling_error import Contribution
from analysis.prediction.scored_rows import TIE, ScoredRows


class Ratio(NamedTuple):
    numerator: Any
    denominator: Any


def is_called(log_odds: Array, threshold: float) -> Array:
    """Whether an event is called, which it is where the risk is at least the threshold."""
    return log_odds >= special.logit(threshold) - TIE


def classification_ratios(
    true_positives: Any, false_negatives: Any, false_positives: Any, true_negatives: Any, event_is_commoner: Any
) -> dict[str, Ratio]:
    """Each metric from the cells of the table of calls, which may be arrays."""
    events = true_positives + false_negatives
    others = false_positives + true_negatives
    return {
        "accuracy": Ratio(true_positives + true_negatives, events + others),
        "baseline_accuracy": Ratio(np.where(event_is_commoner, events, others), events + others),
        "sensitivity": Ratio(true_positives, events),
        "specificity": Ratio(true_negatives, others),
        "ppv": Ratio(true_positives, true_positives + false_positives),
        "npv": Ratio(true_negatives, true_negatives + false_negatives),
    }


def classification_measures(scored: ScoredRows, log_odds: Array, threshold: float) -> dict[str, Share]:
    called = is_called(log_odds, threshold)
    event_is_commoner = scored.weights.events.sum() > scored.weights.others.sum()
    # Each cell stands for the indicator of its subjects, as (2 outcomes, 2 calls) with the positive ones first.
    true_positives, false_negatives, false_positives, true_negatives = np.eye(4, dtype=bool).reshape(4, 2, 2)
    ratios = classification_ratios(true_positives, false_negatives, false_positives, true_negatives, event_is_commoner)

    def of_rows(cells: Array) -> list[Array]:
        """Whether an event in each row lies in these cells, and whether a non-event does."""
        return [(called & if_called) | (~called & if_not) for if_called, if_not in cells]

    return {
        name: share_of(scored, of_rows(ratio.numerator), of_rows(ratio.denominator)) for name, ratio in ratios.items()
    }


def share_of(scored: ScoredRows, counted: list[Array], among: list[Array]) -> Share:
    """The weighted share that is `counted`, `among` some subjects. Each is a mask for events and one for the others."""
    weights = [weight * mask for weight, mask in zip(scored.weights, among)]
    total = sum(weight.sum() for weight in weights)
    share = sum(weight @ mask for weight, mask in zip(scored.weights, counted)) / total
    contributions = [
        Contribution(weight, ((is_counted - share) * is_among)[None], is_among)
        for weight, is_counted, is_among in zip(scored.weights, counted, among)
    ]
    error = scored.sampling.error(*contributions)
    return Share(
        estimate=share,
        error=standard_error(error.variance / total**2),
        df=error.df,
        effective_units=scored.sampling.effective_units(*weights),
    )
