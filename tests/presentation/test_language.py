"""A language is a catalogue: its particles, its forms, what it lacks, and what it costs an English report."""

import subprocess
import sys

import pandas as pd
import pytest

import analysis
from analysis.messages import Message
from analysis.presentation import language
from analysis.presentation.language import TranslatedWording, load_language
from translation import catalogues

SUBJECT_AND_MEANS = "{word}{은/는} {word}{으로/로}"
# How each is read aloud decides: after a consonant 은 and 으로, after ㄹ 은 and 로, after a vowel 는 and 로.
AFTER_CONSONANT = ["흡연", "체중(kg)", "3", "16", "10", "2.50", "2.06(1.63∼2.61)", "‘남성’", "LDH M", "insulin"]
AFTER_CONSONANT += ["income", "smoking", "group", "stock", "70 kg", "비타민 (mg (IU))"]
AFTER_RIEUL = ["성별", "1", "x7", "0.28", "LDL", "eGFR", "alcohol", "male", "'서울'"]
AFTER_VOWEL = [
    "나이",
    "월 요금제(원)",
    "2",
    "x4",
    "3.05",
    "19",
    "45.3%",
    "1.9%p",
    "BMI",
    "age",
    "sex",
    "weight",
    "170 cm",
]
AFTER_VOWEL += ["5 mL", "R²"]


@pytest.mark.parametrize(
    ("words", "particles"),
    [(AFTER_CONSONANT, ("은", "으로")), (AFTER_RIEUL, ("은", "로")), (AFTER_VOWEL, ("는", "로"))],
)
def test_particles_follow_the_last_sound(words, particles):
    korean = TranslatedWording(language=load_language("ko"))
    for word in words:
        assert korean.fill(SUBJECT_AND_MEANS, {"word": word}) == f"{word}{particles[0]} {word}{particles[1]}"


def test_a_choice_in_the_users_text_stays_text():
    korean = TranslatedWording(language=load_language("ko"))
    assert korean.text(Message("The offset was {name}.", name="{은/는}")).startswith("오프셋으로 {은/는}")


def test_a_message_that_the_catalogue_lacks_stays_in_english():
    korean = TranslatedWording(language=load_language("ko"))
    assert korean.text(Message("Nobody translated {this}.", this=Message("Summary"))) == "Nobody translated 요약."


def test_a_context_tells_two_meanings_apart(tmp_path, monkeypatch):
    entries = 'msgid "mean"\nmsgstr "moyenne"\n\nmsgctxt "unkind"\nmsgid "mean"\nmsgstr "méchant"\n'
    (tmp_path / "fr.po").write_text(entries, encoding="utf-8")
    monkeypatch.setattr(language, "CATALOGUES", tmp_path)
    french = TranslatedWording(language=load_language("fr"))
    assert [french.text(Message("mean")), french.text(Message("mean", "unkind"))] == ["moyenne", "méchant"]


def test_a_third_language_is_one_file(tmp_path, monkeypatch):
    catalogue = catalogues.update(tmp_path / "de.po")
    catalogue.get("Summary").string = "Zusammenfassung"
    catalogue.get("{count:,.0f} observation").string = ("{count:,.0f} Beobachtung", "{count:,.0f} Beobachtungen")
    catalogues.write(catalogue, tmp_path / "de.po")
    monkeypatch.setattr(language, "CATALOGUES", tmp_path)
    table = pd.DataFrame({"smoke": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [40, 10, 20, 30]})
    text = analysis.report(analysis.fit("ill ~ smoke", table, counts="n"), tmp_path / "report.html", language="de")
    assert "## Zusammenfassung" in text
    assert "All 100 Beobachtungen were analysed" in text
    assert '<html lang="de">' in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_an_english_report_reads_no_catalogue():
    program = """
import sys, analysis, pandas
from analysis.presentation import language
table = pandas.DataFrame({"smoke": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [40, 10, 20, 30]})
analysis.report(analysis.fit("ill ~ smoke", table, counts="n"))
assert "babel" not in sys.modules and language._read_catalogue.cache_info().misses == 0
"""
    subprocess.run([sys.executable, "-c", program], check=True)
