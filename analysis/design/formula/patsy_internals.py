"""Every use of a name that patsy does not document. tests/design/test_patsy_internals.py fails if one changes."""

from typing import Any, NamedTuple

import patsy.builtins
from patsy.parse_formula import parse_formula

# What a formula may call without importing it: `C`, `Treatment`, `bs` and so on.
BUILTINS: dict[str, Any] = {name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__}

_ATOMS = {"PYTHON_EXPR": "code", "ZERO": "0", "ONE": "1", "NUMBER": "number"}


class Parsed(NamedTuple):
    """One node of patsy's parse tree, which covers the text from `start` to `end`.

    `kind` is an operator, or "code", "0", "1" or "number". Each of the `operands` is read by `read_node` in turn.
    """

    kind: str
    operands: list[Any]
    start: int
    end: int


def parse_tree(text: str) -> Parsed:
    """The root of a formula's tree, which is always a tilde. Bad syntax raises `PatsyError`."""
    return read_node(parse_formula(text))


def read_node(node: Any) -> Parsed:
    """A node in our own terms. An atom's place leaves out any brackets around it."""
    if node.type in _ATOMS:
        return Parsed(_ATOMS[node.type], [], node.token.origin.start, node.token.origin.end)
    return Parsed(node.type, node.args, node.origin.start, node.origin.end)


def transform_class(function: Any) -> type | None:
    """The class behind a stateful transform such as `te`, or None for any other function."""
    return getattr(function, "__patsy_stateful_transform__", None)
