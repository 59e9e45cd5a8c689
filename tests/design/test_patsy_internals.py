"""The undocumented names of patsy that analysis/design/formula/patsy_internals.py uses, and patsy's own algebra."""

import patsy
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from analysis import AnalysisError
from analysis.design.formula.parser import parse
from analysis.design.formula.patsy_internals import BUILTINS, parse_tree, read_node, transform_class

CHANGED = f"patsy {patsy.__version__} has changed a private name: mend analysis/design/formula/patsy_internals.py"


def test_the_parse_tree_has_kinds_and_positions():
    text = "키 ~ (np.log(x)) + 0 + 1 + b**2"

    def outline(node):
        if not node.operands:
            return node.kind, text[node.start : node.end]
        return node.kind, *(outline(read_node(each)) for each in node.operands)

    left_of_power = ("+", ("+", ("code", "np.log(x)"), ("0", "0")), ("1", "1"))
    right = ("+", left_of_power, ("**", ("code", "b"), ("number", "2")))
    assert outline(parse_tree(text)) == ("~", ("code", "키"), right), CHANGED


def test_a_stateful_transform_shows_its_class():
    methods = set(dir(transform_class(patsy.te)))
    assert {"memorize_chunk", "memorize_finish", "transform"} <= methods, CHANGED
    assert transform_class(patsy.builtins.I) is None, CHANGED


def test_the_functions_of_a_formula_are_listed():
    assert {"C", "I", "Q", "Treatment", "Poly", "bs", "cr", "center"} <= BUILTINS.keys(), CHANGED


def combine(parts):
    binary = st.builds("{} {} {}".format, parts, st.sampled_from("++-*:/"), parts)
    return binary | binary.map("({})".format) | binary.map("({})**2".format)


@settings(max_examples=8 * settings().max_examples)
@given(st.recursive(st.sampled_from([*"abcdefg", "f( x,1)", "0", "1"]), combine, max_leaves=7))
def test_a_formula_that_is_accepted_has_patsys_terms(right):
    try:
        terms = parse(f"y ~ {right}").terms
    except AnalysisError:
        assume(False)
    expected = patsy.ModelDesc.from_formula(right).rhs_termlist
    assert list(terms) == [tuple(factor.code for factor in term.factors) for term in expected]


@pytest.mark.parametrize(
    "right", ["0 + a + 1", "1 + a - 1", "a - 0", "-1 + a", "(0 + a) + b", "a + (0 + b)", "(a - 1)"]
)
def test_the_intercept_is_patsys(right):
    assert (() in parse(f"y ~ {right}").terms) == (patsy.INTERCEPT in patsy.ModelDesc.from_formula(right).rhs_termlist)
