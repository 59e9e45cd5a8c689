import bz2
import csv
import gzip
import lzma

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from analysis.errors import AnalysisError, AnalysisWarning
from analysis.reading import read_columns, read_table

quick = settings(derandomize=True, max_examples=40, deadline=None, suppress_health_check=list(HealthCheck))

SAVED_AS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "windows line ends": lambda text: text.replace("\n", "\r\n"),
    "old mac line ends": lambda text: text.replace("\n", "\r"),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n", 3) + ",,,,\n  \n",
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "padding": lambda text: text.replace(",", " , "),
    "padded quotes": lambda text: text.replace(",Seoul,", ', "Seoul" ,'),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "trailing separators on data only": lambda text: text.replace("\n", ",\n").replace(",\n", "\n", 1),
    "title": lambda text: "Sales, 2024\n\n" + text,
    "padded title": lambda text: "Sales,,,,\nExported,2024-01-01,,,\n" + text,
    "group names": lambda text: "Who,,Values,,\n" + text,
    "comments": lambda text: "# one, two, three, four\n" + text + "# end\n",
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "repeated header": lambda text: text.replace("Case 7,", "name,city,age,income,bought\nCase 7,"),
}


@pytest.mark.parametrize("columns", [None, ["bought", "city", "income"]])
@pytest.mark.parametrize("change", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_table(read, customers, change, columns):
    text = SAVED_AS[change](customers.to_csv(index=False, lineterminator="\n"))
    assert_frame_equal(read(text, columns=columns), customers[columns or customers.columns], check_exact=True)


@pytest.mark.parametrize("suffix, module", [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_text(read, customers, suffix, module):
    packed = module.compress(customers.to_csv(index=False, sep="\t").encode())
    assert_frame_equal(read(packed, f"table.tsv.{suffix}"), customers)
    with pytest.raises(AnalysisError, match="Cannot read"):
        read(packed[:-20], f"table.tsv.{suffix}")


@pytest.mark.parametrize("foot", ["Total,,1800,,20", "Source: survey", "\nAll figures are made up,,,,", ",,{},,"])
def test_a_footer_is_left_out_and_told(read, customers, foot):
    with pytest.warns(AnalysisWarning, match="Left out line 4[23]"):
        frame = read(customers.to_csv(index=False) + foot.format(customers.age.sum()), columns=["age"])
    assert_frame_equal(frame, customers[["age"]])


def test_rows_that_only_resemble_a_footer_stay(read):
    assert len(read("sex,n\n" + "Men,1\nWomen,2\nTotal,3\n" * 3)) == 9
    assert read("a,b,c\n1,2,3\n,,4\n5,,\n", columns=["b"]).b.isna().tolist() == [False, True, True]


@pytest.mark.parametrize(
    "text, message",
    [
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3 has 2 values"),
        ("a,b,c\n1,2,3\n4,5,6\n7", "line 4 has 1 value"),
        ("a,b\n1,2,5\n3,4,5\n", "line 2 has 3 values"),
        ('a,b\n1,"x\ny"\n2,z,z\n', "line 4 has 3 values"),
        ('a,b\n1,"x\n2,y\n3,z\n', "line 2 opens a quote"),
        ("a,b\n" + "1,x\n" * 200 + '1,"x\n2,"y"\n3,z\n', "line 202 opens a quote"),
        ("1.5,2\n3.5,4\n", "header=False"),
        ("a,b\n", "no rows"),
        ("a,b\n,\n", "no rows"),
        ("", "empty"),
    ],
)
def test_a_broken_file_is_refused_with_its_line(read, text, message):
    with pytest.raises(AnalysisError, match=message):
        read(text)


def test_the_header_is_found_or_given(read):
    assert list(read("country,2019,2020\nKR,1.5,2\nJP,3,4\n")) == ["country", "2019", "2020"]
    assert list(read("a,,c\n1,2,3\n4,5,6\n")) == ["a", "Unnamed: 1", "c"]
    assert list(read(",a\n0,x\n1,y\n")) == ["Unnamed: 0", "a"]
    assert list(read("by,me\na,b\nx,y\n", header=1)) == ["a", "b"]
    assert list(read("by,me\na,b\nx,y\n", reader=read_columns, names=["a", "b"])) == ["a", "b"]
    assert read('"a" "b"\n"1" 2.5 "x y"\n"2" 3.5 "z"\n', "from-r.txt").a.tolist() == [2.5, 3.5]
    assert read("1,2\n3,4\n", header=False).V2.tolist() == [2, 4]


@pytest.mark.parametrize("encoding", ["cp949", "utf-16", "utf-16-le"])
def test_another_encoding_is_asked_for(read, encoding):
    data = "city,n\n서울,1\n".encode(encoding)
    with pytest.raises(AnalysisError, match='encoding="cp949"'):
        read(data)
    assert read(data, encoding=encoding).city.tolist() == ["서울"]


def test_names_match_in_any_case_and_keep_the_spelling_asked_for(read):
    text = "BOUGHT; City ;c;x;X\n1;a;2;3;4\n"
    assert read(text, columns=["city", "bought", "X"]).to_dict("list") == {"city": ["a"], "bought": [1], "X": [4]}
    frame = read(text, reader=read_columns, names=["np", "C", "c", "city"])
    assert list(frame) == ["c", "city"]
    assert frame.attrs["header"] == ["BOUGHT", "City", "c", "x", "X"]
    assert read(text, reader=read_columns, names=["nothing"]).attrs["header"][0] == "BOUGHT"
    with pytest.raises(AnalysisError, match="Did you mean 'City'"):
        read(text, columns=["cty"])


def test_a_repeated_name_matters_only_when_used(read):
    text = "a,b,a\n1,2,3\n"
    assert read(text, columns=["b", "a.2"]).iloc[0].tolist() == [2, 3]
    with pytest.raises(AnalysisError, match="Columns 1 and 3"):
        read(text, columns=["a"])
    with pytest.warns(AnalysisWarning, match="repeats 'a'"):
        assert list(read(text)) == ["a.1", "b", "a.2"]


@pytest.mark.parametrize(
    "options", [{"sep": "::"}, {"decimal": "x"}, {"header": -1}, {"encoding": "x"}, {"sheet": 0}, {"columns": []}]
)
def test_a_bad_option_is_named(read, options):
    with pytest.raises(AnalysisError, match=next(iter(options))):
        read("a,b\n1,2\n", **options)


def test_a_missing_file_suggests_its_neighbour(tmp_path):
    (tmp_path / "births.csv").touch()
    with pytest.raises(AnalysisError, match=r"Did you mean 'births\.csv'"):
        read_table(tmp_path / "birth.csv")


@quick
@given(
    rows=st.lists(
        st.tuples(st.floats(allow_nan=False), st.text('ab,;"\n 서', max_size=6).map("<{}>".format)),
        min_size=1,
        max_size=20,
    ),
    sep=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_floats_and_text_survive_a_round_trip(read, rows, sep, quoting):
    frame = pd.DataFrame([(0.5, "<>"), *rows], columns=["x", "words"])
    assert_frame_equal(read(frame.to_csv(index=False, sep=sep, quoting=quoting)), frame, check_exact=True)
