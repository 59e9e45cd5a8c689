import numpy as np
import pytest


@pytest.fixture(scope="session")
def printed():
    """Assert that values round to the figures as a lecture prints them, each to its own number of digits."""

    def check(values, figures):
        for value, figure in zip(np.ravel(values), figures.split(), strict=True):
            digits, _, power = figure.partition("e")
            last_place = 10.0 ** (int(power or 0) - len(digits.partition(".")[2]))
            assert abs(value - float(figure)) <= 0.501 * last_place, f"{value} is not {figure}"

    return check
