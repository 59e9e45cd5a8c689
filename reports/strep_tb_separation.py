"""Separated data: in the streptomycin trial, every patient who began in good condition improved."""

import analysis
from reports.common import tables
from reports.common.writing import publish

LABELS = {"improved": "improvement", "arm": "treatment", "baseline_condition": "initial condition"}


def write(path):
    model = analysis.fit("improved ~ arm + baseline_condition", tables.trial("strep_tb", LABELS), design="randomised")
    analysis.report(model, path, exposure="arm", labels=LABELS, unit="patients", measure="probability")


if __name__ == "__main__":
    publish(write, __file__)
