"""Bad input gives exit status 2 and one message, in the spelling of the command line."""

import re
import shlex

import pytest

from analysis.cli.flags import FLAGS


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("", "COMMAND"),
        ("fitt clinic.csv 'ill ~ dose'", "invalid choice"),
        ("fit clinic.csv", "FORMULA"),
        ("fit clinic.csv ill '~' dose", "Put quotes around the formula"),
        ("fit clinik.csv 'ill ~ dose'", "Did you mean 'clinic.csv'?"),
        ("fit 'ill ~ dose' clinic.csv", "The file comes first"),
        ("fit clinic.csv 'ill ~ dosse'", "Did you mean 'dose'?"),
        ("fit clinic.csv 'sick ~ drug'", "no column"),
        ("fit clinic.csv 'ill ~ dose + options'", "no column 'options'"),
        ("fit clinic.csv 'ill ~ dose + * age'", "\n                 ^\n"),
        ("fit clinic.csv 'ill ~ dose' --lnk log", "Did you mean '--link'?"),
        ("fit clinic.csv 'ill ~ dose' --exposure dose", "an option of `analysis report`"),
        ("fit clinic.csv 'ill ~ dose' --link logti", "Unknown --link logti. Did you mean 'logit'?"),
        ("fit clinic.csv 'ill ~ dose' --link log --link probit", "--link is given twice"),
        ("fit clinic.csv 'ill ~ dose' --link", "expected 1 argument"),
        ("fit clinic.csv 'state ~ dose'", "--event 'very ill'"),
        ("fit clinic.csv 'state ~ dose' --event sick", "--event names 'sick'"),
        ("fit clinic.csv 'ill ~ dose' --where 'ill == 1'", "in every row"),
        ("fit clinic.csv 'falls ~ dose' --family binomial", "--family poisson"),
        ("fit clinic.csv 'pain ~ dose' --family ordinal", "in --order"),
        ("fit clinic.csv 'ill ~ age' --counts dose", "given as --counts"),
        ("fit clinic.csv 'ill ~ age' --weights dose", "not negative"),
        ("fit clinic.csv 'ill ~ age' --weights wieght", "Did you mean 'weight'?"),
        ("fit clinic.csv 'ill ~ age' --weights ward", "must hold numbers"),
        ("fit clinic.csv 'falls ~ age' --trials copies", "successes out of"),
        ("fit clinic.csv 'ill ~ np.log(falls)'", "infinite"),
        ("fit clinic.csv 'ill ~ np.log(-age)'", "No rows"),
        ("fit clinic.csv 'ill ~ dose' --where 'age > 200'", "No rows satisfy"),
        ("fit clinic.csv 'ill ~ dose' --where 'age = 30'", "Equality is =="),
        ("fit clinic.csv 'ill ~ ward' --reference west", "COLUMN=LEVEL"),
        ("fit clinic.csv 'ill ~ ward' --reference ward=south", "--reference names 'south'"),
        ("fit clinic.csv 'ill ~ dose' --weights weight --cov model", "Leave out --cov model"),
        ("fit clinic.csv 'ill ~ dose' --penalty firth --ridge 1", "--penalty and --ridge"),
        ("fit clinic.csv 'ill ~ dose' --ridge -1e3", "such as --ridge 1.0"),
        ("fit clinic.csv 'ill ~ dose' --ridge some", "not a number"),
        ("fit clinic.csv 'ill ~ dose' --prevalence 5", "between 0 and 1"),
        ("fit clinic.csv 'ill ~ dose' --design case-control --link probit", "--design case-control needs"),
        ("fit clinic.csv 'ill ~ dose' --encoding klingon", "--encoding klingon"),
        ("fit clinic.csv 'ill ~ dose' --header first", "nor 'none'"),
        ("fit clinic.csv 'ill ~ dose' --sheet 1", "--sheet is for Excel"),
        ("fit clinic.csv 'ill ~ dose' --na agee=9", "For --na, the file has no column 'agee'"),
        ("report clinic.csv 'ill ~ dose' -o clinic.csv", "overwrite the data"),
        ("report clinic.csv 'ill ~ dose' --json", "with -o"),
        ("report clinic.csv 'ill ~ dose' --test-where 'age > 3'", "--test-data"),
        ("report clinic.csv 'ill ~ dose' --exposure ward", "'ward'"),
        ("report clinic.csv 'ill ~ dose' --purpose guess", "--purpose guess"),
        ("report clinic.csv 'ill ~ dose' --per dose=lots", "not a number"),
        ("report clinic.csv 'ill ~ dose' --purpose predict --threshold 2", "between 0 and 1"),
        ("report clinic.csv 'ill ~ dose' -o clinic.csv/report.md", "Cannot write"),
    ],
)
def test_bad_input_names_its_cause(run, clinic, command, expected):
    message = run(*shlex.split(command)).refusal
    assert expected in message
    assert not re.search(rf"\b({'|'.join(FLAGS)})=|\bpd\.", message)


def test_rows_are_counted_from_one(run, tmp_path):
    (tmp_path / "a.csv").write_text("y,x,n\n0,1,-4\n1,2,3\n0,3,2\n")
    assert "-4 in row 1;" in run("fit", "a.csv", "y ~ x", "--counts", "n").refusal


def test_remedy_for_a_stray_word_can_be_pasted(run, clinic):
    clinic.astype({"dose": object}).replace({"dose": {clinic["dose"][5]: "lost, it's said"}}).to_csv("a.csv")
    remedy = re.search(r"pass (--na .*) if it means missing", run("fit", "a.csv", "ill ~ dose").refusal)[1]
    assert run("fit", "a.csv", "ill ~ dose", *shlex.split(remedy), "--json").json["nobs"] == 299
