"""An ordered outcome: the streptomycin trial's six grades of result, from death to considerable improvement."""

import analysis
from reports.common import tables
from reports.common.writing import publish

LABELS = {"radiologic_6m": "six-month result", "arm": "treatment", "baseline_condition": "initial condition"}


def write(path):
    patients = tables.trial("strep_tb", LABELS)
    grades = patients["radiologic_6m"].cat.categories
    model = analysis.fit("radiologic_6m ~ arm + baseline_condition", patients, order=grades, design="randomised")
    analysis.report(model, path, exposure="arm", labels=LABELS, unit="patients")


if __name__ == "__main__":
    publish(write, __file__)
