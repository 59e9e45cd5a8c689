"""A formula's transformed terms in the words of a manuscript: `np.log(dose)` is "the logarithm of dose"."""

import re

from analysis.design.contrasts import Factor
from analysis.messages import counted
from analysis.presentation.labels import Words

_FORMS = {
    r"np\.log\(x\)": "the logarithm of {}",
    r"np\.log(2|10)\(x\)": "the base-{1} logarithm of {0}",
    r"np\.log1p\(x\)": "the logarithm of 1 plus {}",
    r"np\.sqrt\(x\)": "the square root of {}",
    r"I\(x\*\*2\)": "the square of {}",
    r"I\(x\*\*3\)": "the cube of {}",
    r"center\(x\)": "{} less its mean",
    r"(?:standardize|scale)\(x\)": "{} in standard deviations from its mean",
}
_SPLINES = {"bs": "a B-spline", "cr": "a natural cubic spline", "cc": "a cyclic cubic spline"}


def in_words(words: Words, factor: Factor) -> str:
    """A term that has no usual name stays as it was written."""
    expression = factor.expression
    if len(expression.variables) != 1:
        return expression.code
    column = re.escape(expression.variables[0])
    source = re.sub(rf"""Q\(['"]{column}['"]\)|(?<=\(){column}(?!\w)""", "x", expression.code).replace(" ", "")
    name = words.name(expression.variables[0])
    for pattern, wording in _FORMS.items():
        if found := re.fullmatch(pattern, source):
            return wording.format(name, *found.groups())
    if found := re.fullmatch(r"(bs|cr|cc)\(x,.*\)", source):
        return f"{_SPLINES[found[1]]} of {name} ({counted(factor.width, 'term')}; knots in the appendix)"
    return expression.code
