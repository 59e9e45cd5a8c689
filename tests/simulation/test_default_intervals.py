"""The default 95% intervals and 5% tests hold in every scenario of `simulate_coverage.py`."""

import pytest

from tests.simulation.simulate_coverage import AREAS, SAMPLES, run

SCENARIOS = [(area, name) for area, scenarios in AREAS.items() for name in scenarios]


@pytest.mark.slow
@pytest.mark.parametrize(("area", "name"), SCENARIOS)
def test_scenario_holds(area, name):
    failed = run(area, name, AREAS[area][name], seed=0, samples=SAMPLES[area])
    assert failed
    assert not any(failed), "The captured output has each line's figures."
