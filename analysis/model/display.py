"""How a fit shows itself in a terminal and in a notebook."""

import html
import textwrap

import numpy as np
import pandas as pd

from analysis.messages import listing
from analysis.model.model import FittedModel, Model
from analysis.terminal import printable

_MOST_ROWS = 200


def _heading(model: Model) -> list[str]:
    outcome, options = model.outcome, model.options
    subject = f"the mean of {outcome.name}"
    if outcome.is_binary:
        event = "a success" if outcome.trials else f"{outcome.name} = {listing([outcome.event])}"
        subject = f"the probability of {event}"
    elif model.family.is_ordinal:
        subject = f"{outcome.name} in the order {' < '.join(map(str, outcome.levels))}"
    elif outcome.is_multiclass:
        against = "all others" if outcome.baseline is None else listing([outcome.baseline])
        subject = f"each value of {outcome.name} against {against}"
    facts = [f"{model.nobs:,} observations"]
    if outcome.is_binary:
        facts.append(f"{model.totals.outcomes[0]:,.0f} events")
    if isinstance(model, FittedModel) and not options.weights and np.isfinite(model.llf):
        facts.append(f"log-likelihood {model.llf:,.2f}")
    kind = model.covariance.kind
    errors = {"model": "model-based", "cluster": f"clustered by {options.cluster}"}.get(kind, f"robust ({kind})")
    method = [f"Standard errors {errors}", "95% Wald limits", f"engine {model.engine}"]
    method += ["Firth's penalty (coefficients() gives profile limits)"] if options.firth else []
    method += [f"ridge {options.ridge:g}"] if options.ridge else []
    if model.correction is not None:
        prevalence = model.correction.prevalence
        method.append("recalibrated" if prevalence is None else f"corrected to a prevalence of {prevalence:g}")
    elif options.case_control:
        method.append("case-control sample, so the intercept is not the population's")
    kind_of_model = f"{model.family.name.capitalize()} model ({model.link.name} link) of {subject}"
    return [model.formula, kind_of_model, ", ".join(facts), "; ".join(method)]


def _cells(model: Model) -> pd.DataFrame:
    table = model.coefficients.table()
    cells = table.map(lambda value: "" if np.isnan(value) else f"{value:#.4g}".rstrip("."))
    cells["p_value"] = ["" if np.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}" for p in table["p_value"]]
    cells["estimate"] = cells["estimate"].replace("", "not estimable")
    return cells


def as_text(model: Model) -> str:
    table = _cells(model).to_string(max_rows=_MOST_ROWS, index_names=False)
    findings = [textwrap.fill(str(finding), 100, subsequent_indent="  ") for finding in model.findings]
    return printable("\n\n".join(["\n".join(_heading(model)), table, *findings]))


def as_html(model: Model) -> str:
    formula, *rest = map(html.escape, _heading(model))
    table = _cells(model).to_html(max_rows=_MOST_ROWS, border=0)
    findings = "".join(f"<p>{html.escape(str(finding))}</p>" for finding in model.findings)
    heading = f"<p><code>{formula}</code><br>{'<br>'.join(rest)}</p>"
    # The classes stop notebooks from reading dollar signs in levels as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{heading}{table}{findings}</div>'
