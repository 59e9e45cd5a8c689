"""A prediction model: who expected to vote for Dole in 1996, from where they placed themselves and the candidates."""

import analysis
from reports.common import tables
from reports.common.writing import publish

LABELS = {
    "vote": "support for Dole",
    "selfLR": "own position",
    "ClinLR": "placing of Clinton",
    "DoleLR": "placing of Dole",
    "education": "education",
    "age": "age (years)",
}


def write(path):
    model = analysis.fit("vote ~ selfLR + ClinLR + DoleLR + education + age", tables.voters())
    analysis.report(model, path, purpose="predict", labels=LABELS)


if __name__ == "__main__":
    publish(write, __file__)
