"""The area under the ROC curve: the chance that an event has a higher prediction than a non-event.

An event's placement is the share of non-events below it, and a non-event's the share of events above it, with ties
counting half. The AUC is the mean placement of either kind, and DeLong's variance is the sum of those of the two means.
"""

from typing import NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.prediction.measures import Auc, standard_error
from analysis.prediction.sampling_error import Contribution, SamplingError
from analysis.prediction.scored_rows import ScoredRows


class Ranking(NamedTuple):
    order: Array  # of the rows, from the lowest prediction up
    starts: Array  # where in that order each distinct prediction starts


def rank(log_odds: Array, tie: float) -> Ranking:
    order = np.argsort(log_odds)
    return Ranking(order, np.flatnonzero(np.diff(log_odds[order], prepend=-np.inf) > tie))


def measure_auc(scored: ScoredRows, log_odds: Array) -> Auc:
    events, others = scored.weights
    order, starts = rank(log_odds, scored.tie)
    rank_of_row = np.empty(len(log_odds), np.intp)
    rank_of_row[order] = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(log_odds)))
    share_of_events = np.bincount(rank_of_row, events) / events.sum()
    share_of_others = np.bincount(rank_of_row, others) / others.sum()
    event_placements = np.cumsum(share_of_others) - share_of_others / 2
    other_placements = 1 - np.cumsum(share_of_events) + share_of_events / 2
    auc = min(share_of_events @ event_placements, 1.0)

    def contribution(weight: Array, placements: Array) -> Contribution:
        total = weight.sum()
        return Contribution(weight, ((placements - auc) / total)[None, rank_of_row], total**-2)

    of_events = contribution(events, event_placements)
    of_others = contribution(others, other_placements)
    sampling = scored.sampling
    n_events = sampling.effective_units(events)
    n_others = sampling.effective_units(np.zeros_like(events), others)
    if sampling.subjects_are_units:
        variances = sampling.covariances_by_kind(of_events, of_others).ravel()
        error = _welch(variances, np.array([n_events, n_others]))
    else:
        error = sampling.error(of_events, of_others)
    return Auc(
        estimate=auc, error=standard_error(error.variance), df=error.df, independent_pairs=min(n_events, n_others)
    )


def _welch(biased_variances: Array, sizes: Array) -> SamplingError:
    """The variance of the sum of independent means, with Welch's degrees of freedom."""
    variances = biased_variances * sizes / (sizes - 1)
    df = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()
    return SamplingError(variances.sum(keepdims=True)[None], df if np.isfinite(df) else np.inf)


def auc_of_batch(tied: Array, events: Array, others: Array) -> Array:
    """The AUCs alone, for weights (batch, rows) in the order of the predictions. `tied` compares each with the next."""
    others_so_far = np.cumsum(others, axis=1)
    pairs = others_so_far[:, -1] * events.sum(axis=1)
    pairs_in_order = np.vecdot(events, others_so_far) - np.vecdot(events, others) / 2
    for member in np.flatnonzero(tied.any(axis=1)):
        starts = np.flatnonzero(np.append(True, ~tied[member]))
        events_by_rank = np.add.reduceat(events[member], starts)
        others_by_rank = np.add.reduceat(others[member], starts)
        pairs_in_order[member] = events_by_rank @ (np.cumsum(others_by_rank) - others_by_rank / 2)
    return pairs_in_order / pairs
