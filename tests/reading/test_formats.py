import datetime
import decimal
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

from analysis import limits
from analysis.errors import AnalysisError, AnalysisWarning
from analysis.reading import read_columns, read_table

WRITERS = {
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "dta": lambda frame, path: frame.to_stata(path, write_index=False),
    "sav": pyreadstat.write_sav,
    "xpt": pyreadstat.write_xport,
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_table(tmp_path, customers, suffix):
    customers["visit"] = pd.date_range("2024-01-01", periods=40)
    customers["gaps"] = customers.age.where(customers.age > 30)
    customers["city"] = customers.city.where(customers.age > 25)
    path = str(tmp_path / f"table.{suffix}")
    WRITERS[suffix](customers, path)
    frame = read_table(path)
    assert_frame_equal(frame, customers, check_dtype=False, check_exact=True)
    assert [kind.kind for kind in frame.dtypes] == list("OOifiMf")
    assert list(read_table(path, columns=["AGE", "city"])) == ["AGE", "city"]
    assert read_columns(path, ["nothing"]).attrs["header"] == list(customers)
    assert read_table(path, na_values={"bought": 0}).bought.count() == customers.bought.sum()


@pytest.mark.parametrize("suffix", [*WRITERS, "sas7bdat", "xls"])
def test_a_damaged_file_is_one_clear_error(read, suffix):
    with pytest.raises(AnalysisError, match=suffix):
        read("a,b\n1,2\n", f"table.{suffix}")


@pytest.mark.parametrize("suffix", ["dta", "sav", "xpt"])
def test_a_file_cut_short_is_refused(read, tmp_path, customers, suffix):
    WRITERS[suffix](customers, str(tmp_path / "whole"))
    with pytest.raises(AnalysisError):
        read((tmp_path / "whole").read_bytes()[:-333], f"table.{suffix}")


@pytest.mark.parametrize("suffix, write", [("sav", pyreadstat.write_sav), ("dta", pyreadstat.write_dta)])
def test_value_labels_keep_the_order_of_their_codes(tmp_path, suffix, write):
    path = str(tmp_path / f"table.{suffix}")
    labels = {1: "None", 2: "Mild", 3: "Bad", 4: "Bad", 9: "Refused"}
    write(pd.DataFrame({"pain": [3, 1, 2, 4, 5, 9]}), path, variable_value_labels={"pain": labels})
    pain = read_table(path, na_values=9).pain
    assert not pain.cat.ordered
    assert list(pain.cat.categories) == ["None", "Mild", "Bad (3)", "Bad (4)", "5"]
    assert pain.cat.codes.tolist() == [2, 0, 1, 3, 4, -1]


def test_a_labelled_code_does_not_make_a_measurement_a_factor(tmp_path):
    path = str(tmp_path / "table.sav")
    ages = pd.DataFrame({"age": [*range(20, 50), 99]})
    pyreadstat.write_sav(ages, path, variable_value_labels={"age": {99: "Refused"}})
    with pytest.raises(AnalysisError, match=r"99 for 'Refused' \(row 31\)"):
        read_table(path, columns="age")
    np.testing.assert_array_equal(read_table(path, na_values=99).age, [*range(20, 50), np.nan])


def test_parquet_keeps_its_types(tmp_path):
    grade = pd.Categorical(["low", "high"], ["low", "high"], ordered=True)
    frame = pd.DataFrame({"grade": grade, "code": ["1", "NA"], "price": [decimal.Decimal("0.1")] * 2})
    frame.assign(day=datetime.date(2024, 1, 31), id=[7, 9]).set_index("id").to_parquet(tmp_path / "t.parquet")
    found = read_table(tmp_path / "t.parquet")
    assert_frame_equal(found[list(frame)], frame.assign(price=0.1), check_exact=True)
    assert found.day.dt.day.tolist() == [31, 31]
    assert found.id.tolist() == [7, 9]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_the_sheet_with_the_table_is_read(tmp_path):
    rows = [["Survey"], [], [None, "x", "y"], [None, 1.234, "2,5"], [None, 850, 1.125, None, "check this"]]
    path = workbook(tmp_path / "book.xlsx", notes=[["Read me"]], data=rows)
    assert read_table(path, columns=["x", "y"]).to_dict("list") == {"x": [1.234, 850], "y": [2.5, 1.125]}
    with pytest.raises(AnalysisError, match="Did you mean 'data'"):
        read_table(path, sheet="dta")


def test_a_second_table_is_mentioned(tmp_path):
    path = workbook(tmp_path / "book.xlsx", old=[["x", "y"], [1, 2]], new=[["x", "y"], [3, 4]])
    with pytest.warns(AnalysisWarning, match="'new'"):
        assert read_table(path).x.tolist() == [1]
    assert read_table(path, sheet="new").x.tolist() == read_table(path, sheet=1).x.tolist() == [3]


def test_a_workbook_past_the_limit_is_refused_unopened(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 2**20)
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", " " * 2**21)
    with pytest.raises(AnalysisError, match="unpacks to 2 MB"):
        read_table(tmp_path / "book.xlsx")
