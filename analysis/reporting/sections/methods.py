"""The section Methods: one paragraph for a manuscript, from the fit alone."""

from analysis.families.base import MeanKind
from analysis.inference.linear_combinations import choose_interval
from analysis.messages import counted
from analysis.presentation.formats import count
from analysis.presentation.labels import Words, series
from analysis.presentation.term_names import in_words
from analysis.reporting.output.document import Document
from analysis.reporting.results import Results
from analysis.reporting.sections.performance import Performance

_MOST_NAMED = 20


def methods(document: Document, results: Results, performance: Performance | None) -> None:
    """Without `performance` the answer is withheld, and the paragraph stops at the fit."""
    words = results.words
    sentences = [*_model(words), *_rows(words), _estimation(words), _errors(words)]
    if performance is not None:
        sentences += [*_inference(results), *_validation(performance)]
    document.heading("Methods")
    document.say(*sentences)


def _model(words: Words) -> list[str]:
    model, outcome, variables = words.model, words.model.outcome, words.model.design.variables
    subject = f"the {words.mean_of}"
    if outcome.is_multiclass:
        subject = words.outcome
        subject += f" ({words.ordering})" if model.family.is_ordinal else ""
        subject += "" if outcome.baseline is None else f" (baseline: {words.level(outcome.name, outcome.baseline)})"
    elif model.options.case_control:
        subject = f"the odds of {words.event}"
    elif model.options.offset and model.family.mean_kind is MeanKind.COUNT:
        subject = f"the rate of {words.event}"
    kind = str(model.family.regression) + " (a linear probability model)" * (
        outcome.is_binary and model.family.is_least_squares
    )
    on = f"on {words.names(words.variables, _MOST_NAMED)}" if words.variables else "with no predictors"
    joint = dict.fromkeys(words.term(term) for term in model.design.coding.terms if len(term) > 1)
    crossed = [each for each in joint if " × " in each]
    on += f", with the interaction{'s' * (len(crossed) > 1)} {series(crossed, _MOST_NAMED)}" if crossed else ""
    references = [words.setting(name, variables[name].reference) for name in words.variables if words.levels(name)]
    factors = model.design.factors
    forms = [
        in_words(words, each) for each in factors.values() if not each.is_categorical and each.expression.column is None
    ]
    straight = [
        name
        for name in words.variables
        if variables[name].kind == "number" and all(factors[code].expression.column for code in variables[name].factors)
    ]
    return [
        f"We modelled {subject} by {kind} {on}.",
        f"The reference level{'s were' if references[1:] else ' was'} {series(references, _MOST_NAMED)}."
        * bool(references),
        f"We fitted {words.names(straight, _MOST_NAMED)} as {'linear terms' if straight[1:] else 'a linear term'}."
        * bool(straight),
        f"The model {'also ' * bool(straight)}held {series(forms, _MOST_NAMED)}." * bool(forms),
    ]


def _rows(words: Words) -> list[str]:
    model = words.model
    options, dropped = model.options, model.design.dropped_rows.dropped
    special_columns = {
        "counts": "Each row stood for the number of observations in {}.",
        "trials": "Each row gave the number of events out of {}.",
        "weights": "Rows were weighted by {}.",
        "offset": "The offset was {}.",
    }
    sentences = [
        text.format(words.name(name)) for role, text in special_columns.items() if (name := getattr(options, role))
    ]
    complete = f"We analysed the {counted(model.nobs, f'complete {words.unit}')} and left out {count(dropped)} with"
    sentences.append(f"{complete} missing values." if dropped else "No values were missing.")
    if options.case_control:
        sentences.append("Cases and controls were sampled separately.")
    if correction := model.correction:
        sentences.append(
            "The model's intercept and slope were then recalibrated."
            if correction.prevalence is None
            else f"The intercept and averages were corrected to a prevalence of {words.prevalence}, taken as known."
        )
    return sentences


def _estimation(words: Words) -> str:
    options = words.model.options
    method = "least squares" if words.model.family.is_least_squares else "maximum likelihood"
    method = f"weighted {method}" if options.weights else method
    if options.firth:
        method = "Firth's penalised likelihood"
    elif options.ridge:
        method += f" with a ridge penalty (λ = {options.ridge:g}) on all coefficients but the intercept"
    return f"Estimation was by {method}."


def _errors(words: Words) -> str:
    model = words.model
    covariance = model.covariance
    name = covariance.estimator.name
    degrees = "Bell and McCaffrey's degrees of freedom for each estimate"
    if cluster := model.options.cluster:
        degrees = degrees if covariance.degrees.varies else f"t on {counted(covariance.df, 'degree')} of freedom"
        return f"Standard errors were clustered by {words.name(cluster)} ({name}), with {degrees}."
    if covariance.degrees.varies:
        reason = "" if covariance.switch is None else ", because the data contradicted the model's own variance"
        return f"Standard errors were robust ({name} sandwich, with {degrees}){reason}."
    if covariance.is_robust:
        return f"Standard errors were robust ({name} sandwich)."
    return f"Standard errors {'came from the penalised information' if model.options.ridge else 'were model-based'}."


def _inference(results: Results) -> list[str]:
    model, words = results.model, results.words
    if not words.variables:
        return []
    intervals = "We give 95% Wald confidence intervals and two-sided Wald p-values"
    if model.family.is_least_squares:
        intervals = "We give 95% confidence intervals and two-sided p-values from the t distribution"
    if choose_interval(model) == "profile":
        intervals = "We give 95% penalised profile-likelihood intervals and penalised likelihood-ratio p-values"
    joint = f"; overall tests were {results.test_method} tests" if results.test_method else ""
    averages = (
        f"Standardised {words.mean.plural} and marginal effects average the model's predictions over the "
        f"{words.unit}s analysed; their intervals come from the delta method, with the covariates held fixed."
    )
    return [f"{intervals}{joint}.", averages * words.has_risks, "No adjustment was made for multiple comparisons."]


def _validation(performance: Performance) -> list[str]:
    tables = [each for each in (performance.apparent, performance.new) if each is not None]
    sentences = ["The interval of the AUC is DeLong's."] if any("auc" in each.index for each in tables) else []
    if performance.corrected is not None:
        attrs = performance.corrected.attrs
        unit = "clusters" if attrs["unit"] == "clusters" else "data"
        resamples = f"{counted(attrs['resamples'], 'bootstrap resample')} of the {unit}"
        sentences.append(f"Performance was corrected for optimism by refitting the model to {resamples}.")
    if performance.new is not None:
        sentences.append(
            f"The fitted model was applied, unchanged, to {count(performance.new.attrs['n'])} new observations."
        )
    return sentences
