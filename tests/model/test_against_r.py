"""Every family under counts, trials, weights, offsets, sandwiches and Firth's penalty, against from_r.R."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import analysis

CASES = [json.loads(line) for line in Path(__file__).with_name("from_r.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: "-".join(case["options"].values()))
def test_agrees_with_r(births, case):
    data = births.eval("copies = 1 + ftv \n weight = lwt / 100 \n shift = -age / 400 \n total = 4 + ftv")
    data = data.assign(visits=np.minimum(data["ftv"], 2), successes=np.minimum(data.eval("ptl + low + ui"), 3))
    options = case["options"]
    several = options["family"] in ("multinomial", "ordinal")
    only_irls = "penalty" in options or (several and "weights" in options)
    for engine in ["irls"] if only_irls else ["irls", "statsmodels"]:
        model = analysis.fit(case["formula"], data, **options, engine=engine)
        assert model.engine == engine
        rtol = 2e-5 if several else 1e-6  # R fits these by BFGS, and differentiates the score numerically
        assert_allclose(model.params, case["params"], atol=rtol * min(case["bse"]), rtol=rtol)
        assert_allclose(model.bse, case["bse"], rtol=rtol)
        if "llf" in case:
            assert_allclose(model.llf, case["llf"], rtol=1e-8)
