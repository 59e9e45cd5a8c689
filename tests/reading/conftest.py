import re
import warnings
import zipfile

import numpy as np
import openpyxl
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


@pytest.fixture
def text_file(tmp_path):
    def write(lines, name="data.csv"):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def workbook(tmp_path):
    def write(rows, formats=None, merged=(), replace=()):
        """`formats` are number formats by column letter; `replace` holds patterns for the XML, with their new text."""
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for letter, number_format in (formats or {}).items():
            for cell in book.active[letter][1:]:
                cell.number_format = number_format
        for cells in merged:
            book.active.merge_cells(cells)
        book.save(tmp_path / "plain.xlsx")
        with zipfile.ZipFile(tmp_path / "plain.xlsx") as old, zipfile.ZipFile(tmp_path / "data.xlsx", "w") as new:
            for name in old.namelist():
                xml = old.read(name).decode()
                for pattern, text in replace:
                    xml = re.sub(pattern, text, xml)
                new.writestr(name, xml)
        return tmp_path / "data.xlsx"

    return write
