"""A fit's findings, and the reasons for refusals, in a reader's words."""

import re

from analysis.errors import AnalysisError
from analysis.findings import Finding
from analysis.model.requirements import Refusal
from analysis.presentation.labels import Words, capital
from analysis.reporting.output.document import Document
from analysis.reporting.output.markdown import escape, strong

_TITLES = {
    "separation": "Separation",
    "aliased": "Redundant terms",
    "boundary": "Fit on a boundary",
    "not-converged": "No convergence",
    "rows-dropped": "Missing values",
    "out-of-range": "Probabilities out of range",
    "integer-coded": "Codes fitted as a number",
}


def title(finding: Finding) -> str:
    return _TITLES.get(finding.code, capital(finding.code.replace("-", " ")))


def reworded(words: Words, message: str) -> str:
    """A message with labels for columns, and "race = 2" for a coefficient such as `C(race)[T.2]`."""
    design, spellings = words.model.design, {}
    for code, factor in design.factors.items():
        for level in factor.levels if code + "[" in message else ():
            for coded in (f"{code}[{mark}{level}]" for mark in ("T.", "S.", "H.", "D.", "")):
                spellings[coded] = words.setting(factor.name, level)
                spellings[coded + ":"] = f"{spellings[coded]} with "
                spellings[":" + coded] = f" with {spellings[coded]}"
    # A column is known by what follows it; the same word elsewhere in a sentence is left alone.
    for name in words.labels:
        for after in (" = ", " (", " has ", " takes ", " rules ", " repeats ", " is a combination "):
            spellings[f"{name}{after}"] = f"{words.name(name)}{after}"
    found = sorted((each for each in spellings if each in message), key=len, reverse=True)
    pattern = "|".join(r"(?<![\w'\"])" * (each[0] != ":") + re.escape(each) for each in found)
    text = re.sub(pattern, lambda match: spellings[match[0]], message) if found else message
    return text if text.split()[0] == message.split()[0] else capital(text)  # a column's own name keeps its case


def listed(words: Words, findings: list[Finding]) -> str:
    return "\n".join(f"- {strong(title(each) + '.')} {escape(reworded(words, each.message))}" for each in findings)


def of_severity(words: Words, severity: str) -> list[Finding]:
    return [finding for finding in words.model.findings if finding.severity == severity]


def cautions(document: Document, words: Words) -> None:
    if warnings := of_severity(words, "warning"):
        document.heading("Cautions")
        document.add(listed(words, warnings))


def reason(refusal: AnalysisError | Refusal | str) -> str:
    """Why a question was refused, without the remedy, which is for the analyst and not for the reader."""
    if isinstance(refusal, Refusal):
        refusal = refusal.error()
    text = str(refusal.cause if isinstance(refusal, AnalysisError) else refusal)
    return re.split(r"\.(?: (?=[A-Z])|$)", text)[0]
