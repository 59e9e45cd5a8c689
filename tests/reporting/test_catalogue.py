"""A report in another language needs only other templates: no word of it is written outside a `Message`."""

import re
import string

import numpy as np
import pandas as pd
import pytest

import analysis
from analysis.messages import Wording

# The names of programs and of links, which come from no template.
UNTRANSLATED = {"analysis", "statsmodels", "patsy", "pandas", "numpy", "scipy", "matplotlib", "IRLS", "Intercept"}
UNTRANSLATED |= {"logit", "probit", "log", "exp", "logistic", "Probit", "regression"}
FITS = {
    "logit": ("결과 ~ 군 * 지역 + 나이", {}, {"exposure": "군"}),
    "prediction": ("결과 ~ 군 + 나이", {}, {"purpose": "predict"}),
    "probit": ("결과 ~ 군 + 지역 + 나이", {"link": "probit"}, {}),
    "case-control": ("결과 ~ 지역 + 나이", {"design": "case-control"}, {"exposure": "지역"}),
    "ridge": ("결과 ~ 군 + 나이", {"ridge": 2}, {"exposure": "나이"}),
    "gaussian": ("나이 ~ 군 + 지역", {}, {"exposure": "지역"}),
    "multinomial": ("지역 ~ 군 + 나이", {}, {"exposure": "군"}),
    "ordinal": ("지역 ~ 군 + 나이", {"order": list("가나다")}, {"exposure": "군"}),
}


@pytest.fixture
def without_english(monkeypatch):
    """A catalogue that turns every letter of a template into a box."""
    fill = Wording.fill

    def translated(wording, template, values):
        pieces = []
        for literal, field, style, conversion in string.Formatter().parse(template):
            pieces.append(re.sub("[A-Za-z]", "□", literal))
            if field is not None:
                pieces.append("{" + field + (f"!{conversion}" if conversion else "") + f":{style}" + "}")
        return fill(wording, "".join(pieces), values)

    monkeypatch.setattr(Wording, "fill", translated)


@pytest.mark.parametrize("kind", FITS)
def test_no_english_is_left_once_the_templates_are_replaced(without_english, kind):
    rng = np.random.default_rng(0)
    columns = {"결과": [0, 1], "군": [0, 1], "지역": list("가나다"), "나이": np.arange(20, 80)}
    data = pd.DataFrame({name: rng.choice(values, 300) for name, values in columns.items()})
    formula, fitting, options = FITS[kind]
    text = analysis.report(analysis.fit(formula, data, **fitting), **options).partition("```")[0]
    assert set(re.findall(r"\b[A-Za-z]{3,}\b", text)) - UNTRANSLATED == set()
