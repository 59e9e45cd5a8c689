"""Numbers as a reader sees them, in tables, sentences and figures alike.

Nothing here ever prints `inf`, `nan`, a negative zero or a ratio too large to mean anything.
"""

import math
from collections.abc import Callable
from typing import Any, Literal

Style = Literal["ratio", "percent", "number", "auc"]

NOT_ESTIMABLE = "not estimable"
CI = "95% CI "  # opens the first limits of a sentence
LARGEST_RATIO = 1000.0  # beyond this, or its inverse, the digits of a ratio tell a reader nothing
_MOST_DECIMALS = 6  # beyond these a small number is written with a power of ten
_LARGEST_PLAIN = 1e12
_STEADY_DIGITS = 10  # an exact half, such as 0.125, must round the same way whatever its last bits on this machine


def fixed(value: float, decimals: int) -> str:
    """A number to so many decimals; negative decimals round to tens, hundreds and so on.

    >>> fixed(-0.001, 2), fixed(-1234.5, 1), fixed(12345, -2)
    ('0.00', '−1,234.5', '12,300')
    """
    if not math.isfinite(value):
        return NOT_ESTIMABLE
    steady = float(f"{value:.{max(_STEADY_DIGITS, _exponent(value) + decimals + 3)}g}")
    return f"{round(steady, decimals) + 0.0:,.{max(decimals, 0)}f}".replace("-", "−")


def _exponent(value: float, digits: int = 15) -> int:
    """The power of ten of a number once it is rounded to these significant digits."""
    return int(f"{value:.{digits - 1}e}".partition("e")[2])


def _decimals(value: float, digits: int) -> int:
    return digits - 1 - _exponent(value, digits)


def number(value: float, digits: int = 3) -> str:
    """A number to three significant digits, though no digit before the decimal point is rounded away.

    >>> number(0.012345), number(9.996), number(2944.6), number(3e-9)
    ('0.0123', '10.0', '2,945', '3.00e−9')
    """
    if not math.isfinite(value) or value == 0:
        return "0" if value == 0 else NOT_ESTIMABLE
    if _decimals(value, 1) > _MOST_DECIMALS or abs(value) >= _LARGEST_PLAIN:
        return _scientific(value, digits)
    return fixed(value, max(_decimals(value, digits), 0))


def _scientific(value: float, digits: int = 3) -> str:
    mantissa = f"{value:.{digits - 1}e}".partition("e")[0].replace("-", "−")
    return f"{mantissa}e{count(_exponent(value, digits))}" if value else "0"


def value(point: float, digits: int = 4) -> str:
    """A value of a variable, such as a quartile or a step: no trailing zeros, and no comma in a year.

    >>> value(19.0), value(2008.5), value(0.123456), value(25000)
    ('19', '2008.5', '0.1235', '25,000')
    """
    text = number(point, max(digits, _exponent(point) + 2) if math.isfinite(point) and abs(point) < 1e4 else digits)
    text = text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text
    return text.replace(",", "") if abs(point) < 1e4 else text


def count(size: float) -> str:
    return fixed(size, 0)


def percent(share: float) -> str:
    """A share as a percentage, without the sign. Only exactly none or all reads 0.0 or 100.0.

    >>> percent(0.3122), percent(0.0002), percent(0)
    ('31.2', '<0.1', '0.0')
    """
    if 1e-10 < share < 0.0005:
        return "<0.1"
    return ">99.9" if 0.9995 <= share < 1 - 1e-10 else fixed(100 * share, 1)


def ratio(size: float) -> str:
    """Two decimals from 0.1 to 10; two significant digits below, and three above.

    >>> ratio(3.006), ratio(0.0456), ratio(15.52), ratio(2e9)
    ('3.01', '0.046', '15.5', '>1,000')
    """
    if not 0 < size < math.inf:
        return NOT_ESTIMABLE
    if not 1 / LARGEST_RATIO <= size <= LARGEST_RATIO:
        return f">{count(LARGEST_RATIO)}" if size > 1 else f"<{1 / LARGEST_RATIO:g}"
    return number(size, 2) if size < 0.1 else fixed(size, 2) if size < 1 else number(size)


def p_value(p: float) -> str:
    """Three decimals below 0.1, otherwise two; nothing where there is no test.

    >>> p_value(0.0004), p_value(0.0396), p_value(0.0996), p_value(0.299), p_value(0.996)
    ('<0.001', '0.040', '0.10', '0.30', '>0.99')
    """
    if math.isnan(p):
        return ""
    return "<0.001" if p < 0.001 else ">0.99" if p > 0.99 else fixed(p, 3 if p < 0.0995 else 2)


def p_equals(p: float) -> str:
    """A p-value for a sentence: "p = 0.015" or "p < 0.001"."""
    text = p_value(p)
    return f"p {text[0]} {text[1:]}" if text[:1] in ("<", ">") else f"p = {text}" if text else "no p-value"


def is_estimable(estimate: float, style: Style) -> bool:
    return 0 < estimate < math.inf if style == "ratio" else math.isfinite(estimate)


def writer(row: Any, style: Style) -> Callable[[float], str]:
    """How to write a row's estimate and limits: alike, and with enough decimals to tell the limits apart."""
    estimate, low, high = row["estimate"], row["conf_low"], row["conf_high"]
    width = high - low if 0 < high - low < math.inf else math.nan
    if style == "number":
        # An estimate that is small beside its limits takes its precision from them.
        size = max(abs(estimate), 0 if math.isnan(width) else width / 10)
        if not 10.0**-_MOST_DECIMALS < size < _LARGEST_PLAIN:
            return _scientific
        usual = max(_decimals(size, 3), 0)
        return lambda each: fixed(each, usual if math.isnan(width) else _separating(low, high, usual))
    if style == "percent":
        if not math.isnan(width) and (width < 0.001 or max(abs(low), abs(high)) < 0.002):
            return lambda each: fixed(100 * each, min(max(_decimals(100 * width, 1), 2), _MOST_DECIMALS))
        return percent if low > 0 or high < 0 or math.isnan(width) else lambda each: fixed(100 * each, 1)
    usually = ratio if style == "ratio" else lambda each: fixed(each, 2)
    if not math.isnan(width) and usually(low) == usually(high) and usually(low)[0].isdigit():
        return lambda each: fixed(each, _separating(low, high, 3))
    return usually


def _separating(low: float, high: float, least: int) -> int:
    return next((each for each in range(least, least + 3) if fixed(low, each) != fixed(high, each)), least)


def limits(row: Any, style: Style) -> str:
    """A row's limits: "1.45 to 6.23", one of them where the other is open, or nothing."""
    write = writer(row, style)
    low, high = (write(each) if is_estimable(each, style) else "" for each in (row["conf_low"], row["conf_high"]))
    if low and high:
        return f"{low} to {high}"
    return f"at least {low}" if low else f"at most {high}" if high else ""


def with_limits(row: Any, style: Style, *, unit: str = "", lead: str = "") -> str:
    """A row of a table of estimates, as "3.01 (1.45 to 6.23)". `unit` follows the estimate; `lead` opens the bracket.

    >>> with_limits({"estimate": 0.453, "conf_low": 0.342, "conf_high": 0.569}, "percent", unit="%", lead="95% CI ")
    '45.3% (95% CI 34.2 to 56.9)'
    """
    span = limits(row, style)
    if not is_estimable(row["estimate"], style):
        return f"{NOT_ESTIMABLE} ({lead}{span})" if span else NOT_ESTIMABLE
    return f"{writer(row, style)(row['estimate'])}{unit} ({lead + span if span else 'no limits'})"
