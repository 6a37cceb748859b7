import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidelight.prostate.record import ENTRIES, RecordError, read_record, read_records
from sidelight.prostate.stage import Stage, read_stage
from tests.support.prostate import MAN


def entries(**changes):
    return read_record(MAN | changes).entries()


@pytest.mark.parametrize(
    ("entry", "typed", "value"),
    [
        ("clinical_stage", "cT2a", "T2a"),
        ("clinical_stage", "t2A", "T2a"),
        ("clinical_stage", " T 2 ", "T2"),
        ("clinical_stage", "2b", "T2b"),
        ("clinical_stage", "cT3a N0 M0", "T3a"),
        ("clinical_stage", "T1cNxMx", "T1c"),
        ("psa", "6,5", 6.5),
        ("psa", "6.5 ng/mL", 6.5),
        ("psa", "6,5\xa0µg/L", 6.5),
        ("psa", "4.125", 4.125),
        ("psa", 12, 12),
        ("age", "64 years", 64),
        ("gleason_primary", "4.0", 4),
        ("prostate_volume", "42 cm3", 42),
    ],
)
def test_reads_what_clinicians_type(entry, typed, value):
    assert entries(**{entry: typed})[entry] == value


@pytest.mark.parametrize("typed", ["4+3", "4 + 3", "4+3=7", "7 (4+3)", "7b (4+3)", "Gleason 4+3"])
def test_one_entry_may_hold_both_patterns(typed):
    read = entries(gleason_primary=typed, gleason_secondary="")
    assert (read["gleason_primary"], read["gleason_secondary"]) == (4, 3)


def test_one_entry_may_hold_both_core_counts():
    man = read_record(MAN | {"cores_positive": "3/12"})
    assert (man.cores_positive, man.cores_total, man.percent_positive) == (3, 12, 25)


@pytest.mark.parametrize(
    ("changes", "entry", "cause"),
    [
        ({"psa": "-1"}, "psa", "above 0"),
        ({"psa": "<0.1"}, "psa", "limit"),
        ({"psa": "4,125"}, "psa", "ambiguous. Write 4125 or 4.125."),
        ({"psa": "6 nmol/L"}, "psa", "not a number"),
        ({"psa": "1e999"}, "psa", "PSA"),
        ({"psa": True}, "psa", "not a number"),
        ({"psa": "n/a"}, "psa", "missing"),
        ({"psa": "1" * 100}, "psa", "too long"),
        ({"age": "640"}, "age", "18 to 110"),
        ({"gleason_primary": "7"}, "gleason_primary", "1 to 5"),
        ({"gleason_primary": "3.5"}, "gleason_primary", "1 to 5"),
        ({"gleason_primary": "3+4=8"}, "gleason_primary", "3+4"),
        ({"gleason_primary": "4+3"}, "gleason_secondary", "contradicts"),
        ({"clinical_stage": "pT3"}, "clinical_stage", "pathological"),
        ({"clinical_stage": "ycT2a"}, "clinical_stage", "untreated"),
        ({"clinical_stage": "T2aN1M0"}, "clinical_stage", "spread"),
        ({"clinical_stage": "T2d"}, "clinical_stage", "not a stage"),
        ({"clinical_stage": "2"}, "clinical_stage", "such as"),
        ({"cores_total": "6", "cores_positive": "7"}, "cores_positive", "more positive"),
    ],
)
def test_refuses_the_impossible_by_field(changes, entry, cause):
    with pytest.raises(RecordError) as refusal:
        read_record(MAN | changes)
    assert list(refusal.value.problems) == [entry]
    assert cause in refusal.value.problems[entry]


def test_one_rows_decimal_comma_leaves_the_others_alone():
    table = pd.DataFrame([MAN | {"psa": psa} for psa in ("6,5", "4.125", "x")])
    men, problems = read_records(table)
    assert men.psa[:2].tolist() == [6.5, 4.125]
    assert list(problems) == [2]


@given(st.dictionaries(st.sampled_from(ENTRIES), st.text("0123456789.,+-/ eTacp<=(", max_size=7)))
def test_any_text_is_refused_or_reads_back_the_same(changes):
    try:
        read = entries(**changes)
    except RecordError as refusal:
        assert refusal.problems.keys() <= set(ENTRIES)
    else:
        assert read_record({name: f"{value}" for name, value in read.items()}).entries() == read


def test_stage_encoding_is_the_published_one():
    stages = [read_stage(text) for text in ("T1", "T1c", "T2", "T2a", "T3c")]
    assert [stage.encode() for stage in stages] == [0, 3, 10, 11, 23]
    assert [stage.encode(alpha=3, beta=1) for stage in stages] == [0, 3, 3, 4, 9]
    assert [Stage.decode(stage.encode()) for stage in stages] == stages


def test_a_bare_t2_is_scored_as_t2b():
    bare, full = (read_record(MAN | {"clinical_stage": stage}) for stage in ("T2", "T2b"))
    assert np.array_equal(bare.features(["clinical_stage"]), full.features(["clinical_stage"]))
