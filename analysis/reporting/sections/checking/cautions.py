"""The section Cautions, and any other list of a fit's findings."""

from analysis.findings import Finding
from analysis.messages import Message
from analysis.presentation.wording.vocabulary import Words
from analysis.reporting.page import Bold, Page


def of_severity(words: Words, severity: str) -> list[Finding]:
    return [finding for finding in words.model.findings if finding.severity == severity]


def list_findings(page: Page, words: Words, findings: list[Finding]) -> None:
    page.bullets(
        Bold(Message("{title}.", title=finding.title), words.opening(finding.text), separator=" ")
        for finding in findings
    )


def cautions(page: Page, words: Words) -> None:
    warnings = of_severity(words, "warning")
    if warnings:
        page.heading(Message("Cautions"))
        list_findings(page, words, warnings)
