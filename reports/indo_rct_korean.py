"""The trial of indo_rct.py, reported in Korean."""

import analysis
from reports.common import tables
from reports.common.writing import publish

LABELS = {"outcome": "췌장염", "rx": "투여 약물", "risk": "위험 점수(점)", "age": "연령(세)", "gender": "성별"}
LEVELS = {"rx": {"placebo": "위약", "indomethacin": "인도메타신"}, "gender": {"female": "여성", "male": "남성"}}


def write(path):
    model = analysis.fit("outcome ~ rx + risk + age + gender", tables.trial("indo_rct", LABELS), design="randomised")
    analysis.report(
        model, path, language="ko", exposure="rx", unit="환자", labels=LABELS, level_labels=LEVELS, subgroups=["gender"]
    )


if __name__ == "__main__":
    publish(write, __file__)
