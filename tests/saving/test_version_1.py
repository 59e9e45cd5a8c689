"""Files in version 1 of the format, which every later release must open. Never rewrite one.

Beside each model is what its fit, before it was saved, predicted for the rows of rows.csv.
`python tests/saving/kinds.py` adds the two files for a kind of fit that has none yet.
"""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import analysis
from tests.saving.kinds import FOLDER, KINDS, predicted_by


@pytest.mark.parametrize("kind", KINDS)
def test_a_stored_model_predicts_what_it_did(kind):
    found = predicted_by(analysis.load(FOLDER / f"{kind}.json"))
    assert_allclose(found, pd.read_csv(FOLDER / f"{kind}.csv"), rtol=1e-6, atol=1e-12)
