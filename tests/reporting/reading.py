"""Helpers that take a report's markdown apart."""

import re


def section(report, heading):
    """The text under a heading, up to the next one."""
    return re.split(r"\n#+ ", report.partition(f"# {heading}\n")[2])[0]


def rows(text):
    """The cells of each row of the tables."""
    return [[cell.strip(" *") for cell in line.split("|")[1:-1]] for line in text.splitlines() if line.startswith("|")]


def numbers(cell):
    return [float(each.replace(",", "").replace("−", "-")) for each in re.findall(r"[−-]?\d[\d,]*\.?\d*", cell)]


def leading_number(cell):
    return numbers(cell)[0] if re.match(r"[−-]?\d", cell) else None


def check_row(report, name):
    """The result and the meaning of one of the Checks."""
    return next(row[1:] for row in rows(section(report, "Checks")) if row[0] == name)
