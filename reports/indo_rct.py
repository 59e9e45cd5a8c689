"""A randomised trial: pancreatitis after ERCP, with indomethacin or placebo."""

import analysis
from reports.common import tables
from reports.common.writing import publish

LABELS = {"outcome": "pancreatitis", "rx": "treatment", "risk": "risk score", "age": "age (years)", "gender": "sex"}


def write(path):
    model = analysis.fit("outcome ~ rx + risk + age + gender", tables.trial("indo_rct", LABELS), design="randomised")
    analysis.report(model, path, exposure="rx", labels=LABELS, unit="patients", subgroups=["gender"])


if __name__ == "__main__":
    publish(write, __file__)
