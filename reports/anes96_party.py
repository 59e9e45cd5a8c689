"""An outcome with three unordered values: party identification in 1996, with those who lean counted as independent."""

import analysis
from reports.common import tables
from reports.common.writing import publish

LABELS = {"party": "party identification", "education": "education", "age": "age (years)", "income": "income band"}


def write(path):
    model = analysis.fit("party ~ education + age + income", tables.voters(), baseline="independent")
    analysis.report(model, path, exposure="income", labels=LABELS)


if __name__ == "__main__":
    publish(write, __file__)
