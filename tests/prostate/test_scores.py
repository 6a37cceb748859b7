import pytest

from sidelight.prostate import scores
from sidelight.prostate.record import read_record


def man(psa, gleason, stage, age=60, cores=""):
    entries = {"age": age, "psa": psa, "gleason_primary": gleason, "clinical_stage": stage}
    return read_record(entries | {"cores_positive": cores})


@pytest.mark.parametrize(
    ("gleason", "group"),
    [("3+2", 1), ("3+3", 1), ("3+4", 2), ("4+3", 3), ("3+5", 4), ("4+4", 4), ("4+5", 5)],
)
def test_grade_groups(gleason, group):
    assert man(5, gleason, "T1c").grade_group == group


@pytest.mark.parametrize(
    ("entries", "points"),
    [
        ((6, "3+3", "T2c", 49, "4/12"), (0, 0)),
        ((6.1, "3+3", "T1c", 50, "5/12"), (3, 3)),
        ((10, "3+4", "T1c"), (3, 4)),
        ((20, "3+5", "T1c"), (4, 5)),
        ((30, "4+3", "T3a"), (8, 9)),
        ((30.1, "5+5", "T4", 70, "17/50"), (10, 10)),
    ],
)
def test_capra_is_a_range_only_without_cores(entries, points):
    assert scores.capra(man(*entries)) == points


@pytest.mark.parametrize(
    ("entries", "damico", "cambridge"),
    [
        ((9.9, "3+3", "T2a"), "low", 1),
        ((10, "3+3", "T1c"), "low", 2),
        ((5, "3+3", "T2b"), "intermediate", 1),
        ((5, "3+3", "T2c"), "high", 1),
        ((5, "3+4", "T1c"), "intermediate", 2),
        ((20, "3+4", "T1c"), "intermediate", 3),
        ((5, "4+3", "T1c"), "intermediate", 3),
        ((20.1, "3+3", "T1c"), "high", 4),
        ((5, "3+3", "T3"), "high", 4),
        ((5, "4+4", "T3a"), "high", 5),
        ((5, "4+5", "T1c"), "high", 5),
        ((5, "3+3", "T4"), "high", 5),
    ],
)
def test_damico_and_cambridge_groups(entries, damico, cambridge):
    assert scores.RISK_GROUPS[scores.damico(man(*entries))[0]] == damico
    assert scores.cambridge(man(*entries)) == cambridge
