"""The figures of the lecture behind Study 1, which were computed without this package."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import analysis
from reports.common import draws


@pytest.fixture(scope="module")
def people():
    return draws.cities()


def test_groups(people, printed):
    printed(people["city"].value_counts(sort=False), "287 286 327")
    printed(analysis.level_means(analysis.fit("y ~ city", people), "city")["estimate"], "9.996228 15.884073 11.951942")


def test_integer_codes(people, printed):
    model = analysis.fit("y ~ code", people)
    line, free = analysis.fit_statistics(model), analysis.fit_statistics(analysis.fit("y ~ city", people))
    printed([*model.params, line["r2"], line["rss"]], "11.662986 0.875914 0.054742 8110.6959")
    printed([line["rss"] - free["rss"], (line["rss"] - free["rss"]) / free["tss"]], "4697.4805 0.5475")
    assert_allclose(line["r2"], people["y"].corr(people["code"]) ** 2)


def test_treatment_coding_is_analysis_of_variance(people, printed):
    model = analysis.fit("y ~ city", people)
    printed(model.params, "9.996228 5.887845 1.955714")
    printed(analysis.fit_statistics(model)[["tss", "ess", "rss", "r2"]], "8580.4087 5167.1933 3413.2155 0.602208")
    test = analysis.anova(model).loc["city"]
    printed([test["df"], model.df_resid, test["statistic"], test["p_value"]], "2 897 678.9745 2.79e-180")


def test_another_reference(people, printed):
    model = analysis.fit("y ~ city", people, reference={"city": "부산"})
    printed(model.params[["city[T.서울]", "city[T.대구]"]], "-5.8878 -3.9321")
    printed(analysis.fit_statistics(model)["r2"], "0.602208")
    printed(analysis.level_means(model, "city")["estimate"], "9.996228 15.884073 11.951942")


def test_sum_coding(people, printed):
    model = analysis.fit("y ~ C(city, Sum)", people)
    printed(model.params, "12.6107 -2.6145 3.2733")
    printed(analysis.level_effects(model, "city")["estimate"], "-2.6145 3.2733 -0.6588")


def test_dummy_trap(people, printed):
    model = analysis.fit("y ~ 서울 + 부산 + 대구", people.join(pd.get_dummies(people["city"], dtype=int)))
    assert (len(model.params), model.nobs - model.df_resid) == (4, 3)
    assert_allclose(analysis.null_space(model), [[1], [-1], [-1], [-1]])
    shortest = analysis.minimum_norm(model)
    printed([*shortest, np.linalg.norm(shortest)], "9.4581 0.5382 6.4260 2.4939 11.715699")
    for name in model.params.index:
        with pytest.raises(analysis.AnalysisError, match="estimable"):
            analysis.contrast(model, name)
    estimable = [
        "Intercept + 서울",
        "Intercept + 부산",
        "Intercept + 대구",
        "부산 - 서울",
        "대구 - 서울",
        "대구 - 부산",
    ]
    printed(analysis.contrast(model, estimable)["estimate"], "9.996228 15.884073 11.951942 5.887845 1.955714 -3.9321")


def test_ordered_levels(printed):
    line, free = (analysis.fit(formula, draws.uneven_levels()) for formula in ("y ~ level", "y ~ C(level)"))
    printed([line.params["level"], analysis.fit_statistics(line)["r2"]], "0.977 0.5975")
    printed([*free.params.iloc[1:], analysis.fit_statistics(free)["r2"]], "0.226 0.552 3.090 3.480 0.6933")


def test_many_levels(printed):
    models = [analysis.fit("y ~ C(g)", data) for data in draws.noise_by_levels().values()]
    printed([analysis.fit_statistics(model)["r2"] for model in models], "0.0002 0.0007 0.0091 0.0518 0.2049")
    slopes = [model.params.iloc[1:] for model in models]
    printed([np.sqrt(np.mean(each**2)) for each in slopes], "0.0913 0.1731 0.3379 0.7033 1.5431")
    assert len(slopes[-1]) == 398
    printed(np.sqrt(np.sum(slopes[-1] ** 2) / 399), "1.5411")  # the lecture counts the empty level as a zero
