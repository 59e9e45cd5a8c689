"""The chain: sweep after sweep over the variables with gaps, with an imputation kept every few sweeps.

One long chain serves all the imputations. A draw remembers the one before by about the fraction of missing information,
so the sweeps between two imputations follow from the share of values that are missing.
"""

import math
from collections.abc import Iterator

import numpy as np

from analysis.arrays import Array
from analysis.design.contrasts import Subterm
from analysis.design.model_design import Design
from analysis.imputation.candidates import Candidates, candidate_model
from analysis.imputation.chain_variables import ChainVariable, design_predictors, helping_rows, read_variable
from analysis.imputation.gaps import Donors, Gaps
from analysis.imputation.outcome_likelihood import OutcomeLikelihood, WorkingModel
from analysis.progress import progress
from analysis.rows.columns import as_coded, encode
from analysis.rows.rows import Rows, ones

_NEGLIGIBLE_CORRELATION = 0.05  # between two successive imputations
_SHARE_THAT_STAYS = 0.2  # of the gaps of a number, which keep their value in a sweep
_MOST_SWEEPS = 30  # between two imputations
_BURN_IN = 3  # So many times the sweeps between two imputations come before the first.


class Chain:
    """The imputer of a table's `gaps`.

    `design` is that of the table under some first filling, with its outcome coded, and its rows are the `analysed`
    ones. `recipients` holds, for each column, the rows of the table that get a value.
    """

    def __init__(self, gaps: Gaps, design: Design, analysed: Array, working: WorkingModel, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        positions = np.concatenate([analysed, helping_rows(gaps, design, analysed)])
        names = (*gaps.predictors, *gaps.auxiliary)
        variables = [read_variable(gaps, design, name, positions, analysed) for name in names]
        incomplete = [variable for variable in variables if len(variable.gaps)]
        self.recipients = {variable.name: positions[variable.gaps] for variable in incomplete}
        self.helping = len(positions) - len(analysed)
        self.sweeps = _sweeps_between(max(len(variable.gaps) for variable in incomplete) / len(positions))
        of_design = list(
            design_predictors(gaps, design, positions, incomplete, time_ends_at_event=working.time_ends_at_event)
        )

        (first_filling,) = design.rows.parts
        for variable in incomplete:
            observed = np.delete(variable.codes, variable.gaps)
            variable.codes[variable.gaps] = self._rng.choice(observed, len(variable.gaps))
            if variable.name in gaps.predictors:  # The first filling is known to keep every term defined.
                distinct = as_coded(variable.distinct)
                levels = [distinct.levels[code] for code in distinct.codes.tolist()]
                variable.codes[: len(analysed)] = encode(first_filling.variables[variable.name], levels)

        factors = {variable.piece.factor: variable.as_predictor(variable.codes).copy() for variable in variables}
        factors |= {column.piece.factor: column.values for column in of_design}
        self._rows = _weighted_rows(gaps, design, positions, factors)
        further: list[Subterm] = [(column.piece,) for column in of_design]
        self._models = [
            candidate_model(
                variable, self._rows, [(), *((other.piece,) for other in variables if other is not variable), *further]
            )
            for variable in incomplete
        ]
        further += [(variable.piece,) for variable in variables if variable.name in gaps.auxiliary]
        self._outcome = OutcomeLikelihood(design, working, incomplete, further, factors)

    def imputations(self, count: int) -> Iterator[Donors]:
        """The donors of each imputation in turn."""
        for _ in progress(range(_BURN_IN * self.sweeps), "Preparing to impute"):
            self._outcome.draw(self._rng)
            for model in self._models:
                self._choose(model.variable, model.propose_widely(self._rng))
        for _ in progress(range(count), "Imputing"):
            for _ in range(self.sweeps):
                self._sweep()
            variables = [model.variable for model in self._models]
            yield {variable.name: variable.donors[variable.codes[variable.gaps]] for variable in variables}

    def _sweep(self) -> None:
        self._outcome.draw(self._rng)
        for model in self._models:
            model.learn_from(self._choose(model.variable, model.propose(self._rng)))

    def _choose(self, variable: ChainVariable, candidates: Candidates) -> Array:
        """Give each gap a candidate, with a chance in proportion to f(x | z) · f(y | x, z), and say which."""
        log_posterior = candidates.log_prior + self._outcome.of_candidates(variable, candidates.codes)
        highest = log_posterior.max(axis=0)
        cumulative = np.exp(log_posterior - highest).cumsum(axis=0)
        chosen = (cumulative < self._rng.random(len(highest)) * cumulative[-1]).sum(axis=0)

        codes = candidates.codes[chosen, np.arange(len(chosen))]
        codes = np.where(np.isfinite(highest), codes, variable.codes[variable.gaps])
        variable.codes[variable.gaps] = codes
        self._rows.factors[variable.piece.factor][variable.gaps] = variable.as_predictor(codes)
        self._outcome.follow(variable)
        return np.asarray(chosen)


def _sweeps_between(share_missing: float) -> int:
    correlation = _SHARE_THAT_STAYS + (1 - _SHARE_THAT_STAYS) * share_missing
    return min(math.ceil(math.log(_NEGLIGIBLE_CORRELATION) / math.log(correlation)), _MOST_SWEEPS)


def _weighted_rows(gaps: Gaps, design: Design, positions: Array, factors: dict[str, Array]) -> Rows:
    """The chain's rows. A predictor belongs to a row and not to each of its trials, so those give no weight."""
    columns = design.special_columns

    def numbers(name: str | None) -> Array:
        return ones(len(positions)) if name is None else np.asarray(gaps.values[name][positions], float)

    count = numbers(columns.counts)
    sampling = numbers(columns.weights)
    return Rows(weight=count * sampling / sampling.mean(), subjects=count, count=count, factors=factors)
