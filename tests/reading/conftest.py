import warnings

import numpy as np
import pandas as pd
import pytest

from analysis.reading import read_table


@pytest.fixture(autouse=True)
def no_unexpected_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        yield


@pytest.fixture
def customers():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "name": [f"Case {number}" for number in range(40)],
            "city": random.choice(["Seoul", "Busan", "None"], 40).tolist(),
            "age": random.integers(20, 70, 40),
            "income": random.integers(100_000, 900_000, 40) / 100,
            "bought": random.integers(0, 2, 40),
        }
    )


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it."""

    def read(content, name="table.csv", reader=read_table, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return reader(tmp_path / name, **options)

    return read
