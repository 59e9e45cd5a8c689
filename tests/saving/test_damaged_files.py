"""A model file is loaded or refused, whatever was done to it, and nothing in it is ever run."""

import ast
import copy
import json
import random
import re
import time
from pathlib import Path

import pytest

import analysis
from analysis import AnalysisError, limits
from analysis.design.formula import expressions
from analysis.saving.storage import checksum_of
from tests.saving.kinds import FOLDER, table

FILES = sorted(FOLDER.glob("*.json"))
NEW = table(2, 12)
TRAP = "__import__('pathlib').Path('trap').touch()"
STRANGE_VALUES = [
    *(None, True, False, 0, 1, -1, 2, 5_000, 10**9, 10**400, 0.5, -0.0, 1e308, 1e-320, "Infinity", "-Infinity"),
    *("", "x", "g", "power", "multiply", "cut", "text", "date", "ordinal", "CR1", "{0.__class__}", "\ud800", TRAP),
    *([], {}, [[]], [0, 0], [None], [1.0, "a"], {"column": "g"}, {"column": TRAP}, {"constant": TRAP}),
    *({"date": "2020-13-01"}, {"seconds": 1e300}, {"number": None}, {"from": 2, "to": 1, "closed": "right"}),
    {"function": "eval", "of": [{"constant": TRAP}]},
    {"function": "equal", "of": [{"column": "g"}, {"constant": TRAP}]},
    {"function": "multiply", "of": [{"column": "g"}, {"constant": 10**9}]},
    {"function": "power", "of": [{"constant": 9}, {"constant": 9**9}]},
    {"function": "round", "of": [{"column": "x"}, {"constant": 10**9}]},
]


def content_of(name):
    return json.loads(FOLDER.joinpath(f"{name}.json").read_bytes())


def write_sealed(content, path):
    """With a checksum that fits, as someone who means harm would write it."""
    path.write_text(json.dumps(content | {"checksum": checksum_of(content)}))
    return path


def mutate(content, rng):
    """Walk to a random place, and replace, remove or repeat what is there."""
    parent = content
    key = rng.choice(list(parent))
    while isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.85:
        parent = parent[key]
        key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
    action = rng.random()
    if action < 0.15:
        del parent[key]
    elif action < 0.25 and isinstance(parent, list):
        parent.insert(key, copy.deepcopy(parent[key]))
    elif action < 0.4:
        parent[key] = copy.deepcopy(rng.choice(list(parent.values()) if isinstance(parent, dict) else parent))
    else:
        parent[key] = copy.deepcopy(rng.choice(STRANGE_VALUES))


@pytest.fixture
def only_our_code_runs(monkeypatch, tmp_path):
    """All code of a term goes through `compile_term`. It must hold only our own names, and no text."""
    monkeypatch.chdir(tmp_path)
    compile_term = expressions.compile_term

    def checked(source):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Name) and not re.fullmatch(r"np|scipy|_(column|constant)\d+", node.id):
                pytest.fail(source)
            if isinstance(node, ast.Constant) and node.value != 0:
                pytest.fail(source)
        return compile_term(source)

    monkeypatch.setattr(expressions, "compile_term", checked)
    yield
    assert not Path("trap").exists()


@pytest.mark.parametrize("mutations", [40, pytest.param(1000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_a_mutated_file_is_loaded_or_refused(file, mutations, tmp_path, only_our_code_runs):
    rng = random.Random(file.stem)
    text = file.read_bytes()
    loaded = 0
    for _ in range(mutations):
        content = json.loads(text)
        for _ in range(rng.choice([1, 1, 2])):
            mutate(content, rng)
        try:
            model = analysis.load(write_sealed(content, tmp_path / "mutant.json"))
            loaded += 1
            assert len(model.params) == len(model.bse)
            assert len(analysis.predictions(model, NEW, unseen="average")) % len(NEW) == 0
            assert len(model.predict(NEW)) == len(NEW)
        except AnalysisError:
            pass
    assert 0 < loaded < mutations


def test_changed_bytes_are_refused_unless_they_change_no_value(tmp_path):
    original = FILES[0].read_bytes()
    rng = random.Random(0)
    for _ in range(1000):
        place = rng.randrange(len(original) - 1)
        changed = original[:place] + rng.choice([b"", rng.randbytes(1) + original[place + 1 :], original[place + 1 :]])
        (tmp_path / "mutant.json").write_bytes(changed)
        try:
            analysis.load(tmp_path / "mutant.json")
        except AnalysisError:
            continue
        assert json.loads(changed) == json.loads(original)


def test_layout_line_ends_and_a_byte_order_mark_do_not_matter(tmp_path):
    text = json.dumps(content_of("logit"), indent=4, sort_keys=True).replace("\n", "\r\n")
    (tmp_path / "model.json").write_bytes(text.encode("utf-8-sig"))
    assert analysis.load(tmp_path / "model.json").formula == content_of("logit")["formula"]


def nested(depth):
    term = {"column": "x"}
    for _ in range(depth):
        term = {"function": "abs", "of": [term]}
    return term


def doubled(times):
    term = {"column": "x"}
    for _ in range(times):
        term = {"function": "add", "of": [term, term]}
    return term


@pytest.mark.parametrize(
    ("term", "reason"),
    [
        ({"function": "eval", "of": [{"constant": TRAP}]}, "not among"),
        ({"function": "power", "of": [{"constant": 9}, {"constant": 9**9}]}, "applied to no column"),
        ({"function": "multiply", "of": [{"column": "g"}, {"constant": 10**9}]}, "not listed for"),
        ({"function": "rcs", "of": [{"column": "x"}], "knots": list(range(10**4))}, "at most 500"),
        (nested(150), "nested more than"),
        (doubled(14), "steps"),
    ],
)
def test_terms_are_checked_again_on_loading(term, reason, tmp_path):
    content = content_of("gaussian")
    content["factors"][1]["value"] = term
    with pytest.raises(AnalysisError, match=reason):
        analysis.load(write_sealed(content, tmp_path / "model.json"))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "", "cut short"),
        (lambda text: text.replace('"estimates": [', '"estimates": [1, '), "changed after it was saved"),
        (lambda text: text.replace('"estimates": [', '"estimates": [NaN, '), "not strict JSON"),
        (lambda text: text.replace('"version": 1', '"version": 2'), r"version 2 of the format.*Upgrade"),
        (lambda text: "[" * 10**6, "nested too deeply"),
        (lambda text: '{"coefficients": {}}', "not a saved model"),
    ],
)
def test_each_damage_is_named(change, reason, tmp_path):
    (tmp_path / "model.json").write_text(change(FILES[0].read_text("utf-8")), "utf-8")
    with pytest.raises(AnalysisError, match=reason):
        analysis.load(tmp_path / "model.json")


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "model.json", "wb") as stream:
        stream.truncate(limits.SAVED_MODEL_BYTES + 1)
    start = time.process_time()
    with pytest.raises(AnalysisError, match="the limit is"):
        analysis.load(tmp_path / "model.json")
    assert time.process_time() - start < 1


def test_a_fit_that_did_not_converge_says_so_when_it_is_loaded(tmp_path):
    content = content_of("logit")
    content["method"]["converged"] = False
    with pytest.warns(analysis.AnalysisWarning, match="did not converge"):
        analysis.load(write_sealed(content, tmp_path / "model.json"))
