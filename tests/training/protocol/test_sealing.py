import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sidelight.colon.catalogue import FEATURES
from sidelight.errors import UnusableInputError
from sidelight_training.protocol.fit import seal_for_fitting
from sidelight_training.protocol.ledger import FOLDER_VARIABLE, ledger_folder
from sidelight_training.protocol.recipe import Exclusion
from sidelight_training.protocol.sealing import Sources, seal_table
from tests.support.candidate_tables import (
    CANDIDATES,
    PATIENTS,
    candidate_table,
    patient_table,
    saved,
)

TABLE = candidate_table(24, 240, 5)
OTHERS = candidate_table(12, 120, 5, seed=1).assign(patient=lambda t: "X" + t.patient)


@pytest.fixture
def seal(tmp_path):
    def seal(table=TABLE, recipe=CANDIDATES, sources=None, **changes):
        path = saved(table, tmp_path / "table.csv")
        return seal_for_fitting(Sources(path, **sources or {}), recipe.changed(**changes))

    return seal


def trained(sealed):
    return set(sealed.training.frame.patient)


def test_a_third_is_sealed_from_each_kind_of_patient_and_never_shown(seal):
    sealed = seal()
    assert sealed.provenance["sealed"] == {"patients": 8, "rows": 80, "volumes": 16, "events": 6}
    assert len(sealed.training.text) == len(sealed.training.values) == 160
    assert len(sealed.training.patient_ids) == 16


def test_the_seed_draws_the_first_seal_and_cannot_redraw_it(seal, tmp_path):
    first, again = seal(), seal(seed=5)
    assert trained(again) == trained(first)
    assert again.provenance["seed"] == 0
    assert trained(seal(seed=5, sources={"ledger": tmp_path / "other.jsonl"})) != trained(first)


@pytest.mark.parametrize(
    "disguise",
    [
        lambda t: t.sample(frac=1, random_state=0),
        lambda t: t.iloc[:, ::-1],
        lambda t: t.drop(columns="f1"),
        lambda t: t.assign(extra=t.f0 * t.f1),
        lambda t: t.rename(columns={"f0": "z"}),
        lambda t: t.assign(patient=t.patient.str[::-1]),
        lambda t: t.assign(patient=np.roll(t.patient, 10)),
        lambda t: pd.concat([t, OTHERS]),
        lambda t: pd.concat([t, OTHERS]).drop(columns="f1").assign(extra=lambda t: t.f0**2),
    ],
)
def test_the_ledger_and_the_sides_follow_the_data_in_disguise(seal, disguise):
    first, second = seal(), seal(disguise(TABLE), seed=9)
    assert second.ledger == first.ledger
    assert set(second.training.frame.f2) & set(TABLE.f2.astype(str)) == set(first.training.frame.f2)


def test_another_data_set_with_the_same_ids_has_its_own_ledger(seal):
    assert seal().ledger != seal(candidate_table(24, 240, 5, seed=2)).ledger


def test_sites_that_number_their_patients_alike_share_no_ledger(seal):
    def site(seed):
        random = np.random.default_rng(seed)
        ages, rare = random.integers(50, 75, 40), random.integers(99, size=40)
        return patient_table(40, 1, shift=0, seed=seed).assign(
            age=ages, rare=rare * (rare > 70), flat=1
        )

    assert len({seal(site(seed), PATIENTS).ledger.paths[0] for seed in range(12)}) == 12


def test_the_hashes_that_stored_ledgers_rely_on_do_not_change(seal):
    entry = json.loads(seal().ledger.paths[0].read_text())
    assert entry["cells"][0][0] == "0351670197a74d73"
    assert (entry["columns"][0], entry["test_contents"][0]) == (
        "31adf4297a784948",
        "10b4cd5a8b6513bc",
    )


def test_joined_data_sets_keep_both_seals_and_both_histories(seal):
    one, other = seal(), seal(OTHERS)
    one.ledger.record_run("first")
    other.ledger.record_run("second")
    joined = seal(pd.concat([TABLE, OTHERS]), seed=3)
    assert trained(joined) == trained(one) | trained(other)
    joined.ledger.record_run("third")
    assert (joined.ledger.runs_tried, one.ledger.runs_tried, other.ledger.runs_tried) == (3, 2, 2)


@settings(max_examples=8)
@given(sizes=st.lists(st.integers(12, 60), min_size=2, max_size=3), seed=st.integers(0, 99))
def test_patients_keep_their_side_as_others_come_and_go(tmp_path_factory, sizes, seed):
    folder, everyone, sides = tmp_path_factory.mktemp("growing"), patient_table(), {}
    for size in sizes:
        sources = Sources(saved(everyone[:size], folder / "t.csv"), ledger=folder / "l.jsonl")
        training = trained(seal_table(sources, PATIENTS.changed(seed=seed + size)))
        for patient in everyone.patient[:size]:
            assert sides.setdefault(patient, patient in training) == (patient in training)
    assert np.mean(list(sides.values())) == pytest.approx(2 / 3, abs=0.1)


def test_training_only_patients_are_never_tested(seal):
    marked = set(TABLE.patient[:120])
    sealed = seal(TABLE.assign(training_only=TABLE.patient.isin(marked)))
    assert marked < trained(sealed)
    assert sealed.provenance["sealed"]["patients"] == 4


def test_a_sealed_patient_who_becomes_training_only_is_used_on_neither_side(seal):
    first = seal()
    patient = min(set(TABLE.patient) - trained(first))
    second = seal(TABLE.assign(training_only=TABLE.patient == patient))
    assert patient not in trained(second)
    assert "neither side" in second.notes[0]


def test_dropping_sealed_patients_from_the_table_is_put_on_record(seal):
    hard = sorted(set(TABLE.patient) - trained(seal()))[:2]
    assert "2 sealed patients are missing" in seal(TABLE[~TABLE.patient.isin(hard)]).notes[0]


def test_exclusions_remove_training_rows_only_and_outlast_sorting(seal):
    first = seal()
    exclusion = Exclusion(rows=first.training.row_keys([4, 5]), reason="Streaks")
    second = seal(TABLE[::-1], exclusions=[exclusion], features=["f2"])
    assert set(first.training.keys) - set(second.training.keys) == set(exclusion.rows)
    assert second.provenance["sealed"] == first.provenance["sealed"]
    assert second.provenance["exclusions"] == [{"rows": 2, "reason": "Streaks"}]
    with pytest.raises(UnusableInputError, match="no row ever leaves the test set"):
        seal(exclusions=[Exclusion(rows=["0123456789abcdef"], reason="Hard")])


def test_an_external_cohort_is_the_test_set_and_its_named_ledger_lists_nobody(seal, tmp_path):
    ledger = tmp_path / "ledger.jsonl"
    sealed = seal(sources={"test_table": saved(OTHERS, tmp_path / "x.csv"), "ledger": ledger})
    assert trained(sealed) == set(TABLE.patient)
    assert sealed.provenance["sealed"]["patients"] == 12
    entry = json.loads(ledger.read_text())
    assert set(entry) == {
        "format_version",
        "id",
        "at",
        "event",
        "seed",
        "tables",
        "drawn",
        "previous",
    }
    assert not ledger_folder().exists() or not list(ledger_folder().iterdir())


@pytest.mark.parametrize(
    ("intruder", "message"),
    [(TABLE[:10], "'p0000' is in both"), (TABLE[:10].assign(patient="Y"), "'p0000' and 'y'")],
)
def test_a_patient_on_both_sides_is_refused(seal, tmp_path, intruder, message):
    external = saved(pd.concat([OTHERS, intruder]), tmp_path / "x.csv")
    with pytest.raises(UnusableInputError, match=message):
        seal(sources={"test_table": external})


def test_patients_once_trained_on_cannot_become_an_external_test(seal, tmp_path):
    seal(OTHERS)
    with pytest.raises(UnusableInputError, match="cannot change sides"):
        seal(sources={"test_table": saved(OTHERS, tmp_path / "x.csv")})


def test_one_copied_row_is_caught_but_coarse_rows_may_coincide(seal):
    table = patient_table(200, 3)
    with pytest.raises(UnusableInputError, match="'p0007' and 'twin'"):
        seal(pd.concat([table, table[7:8].assign(patient="twin")]), PATIENTS)
    coarse = table.round(0)
    assert coarse.drop(columns="patient").duplicated().sum() > 20
    assert len(trained(seal(coarse, PATIENTS))) == 134


def test_identifiers_follow_up_and_text_are_never_features(seal):
    noise = TABLE.f0 + TABLE.f1
    suspects = {
        "StudyID": noise,
        "n": np.arange(240),
        "who": TABLE.patient.str[1:].astype(int),
        "followup_months": noise,
        "site": "north",
        "visit_date": noise,
        "seen": (43_000 + 200 * noise).round(),
        "scanned": 20_240_101 + TABLE.index % 28,
    }
    table = TABLE.assign(**suspects, shape_index=noise, smoker=np.where(noise > 0, "Yes", "no"))
    sealed = seal(table, exclude=["F4"])
    assert sealed.training.features == ["f0", "f1", "f2", "f3", "shape_index", "smoker"]
    assert all(name in sealed.notes[0] for name in suspects)
    for name in ("patient", "label", "followup_months"):
        with pytest.raises(UnusableInputError, match=f"'{name}' cannot be a feature"):
            seal(table, features=["f0", name])


def test_codes_turn_text_into_numbers_without_moving_the_seal(seal):
    table = TABLE.assign(stage=np.where(TABLE.f0 > 0, "T2a", "t1C"))
    plain, coded = seal(table), seal(table, codes={"stage": {"T2a": 11, "T1c": 3}})
    assert set(coded.training.columns(["stage"])[:, 0]) == {3, 11}
    assert list(coded.training.keys) == list(plain.training.keys)
    with pytest.raises(UnusableInputError, match="no code for 't1C'"):
        seal(table, codes={"stage": {"T2a": 11}})


def test_our_own_candidates_use_the_catalogue_and_nothing_else(seal):
    table = candidate_table(24, 240, len(FEATURES) + 1)
    table.columns = [*table.columns[:4], "x_mm", *FEATURES]
    sealed = seal(table)
    assert (sealed.training.features, sealed.meanings) == (list(FEATURES), FEATURES)


@pytest.mark.parametrize(
    "leak",
    [
        TABLE.label,
        1 - TABLE.label,
        TABLE.label * 100 + TABLE.f0,
        TABLE.f0.where(TABLE.label == 1),
        np.where(TABLE.label, 2, np.where(TABLE.f0 > 0, 1, 3)),
        TABLE.label.mask(TABLE.index % 100 == 5, 1),
    ],
)
def test_a_column_that_reproduces_the_label_stops_the_run(seal, leak):
    with pytest.raises(UnusableInputError, match="'pathology' alone reproduces the label"):
        seal(TABLE.assign(pathology=leak))
    assert (
        "pathology" in seal(TABLE.assign(pathology=leak), trusted=["pathology"]).training.features
    )


def with_cell(column, text):
    table = TABLE.astype(object)
    table.loc[5, column] = text
    return table


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.drop(columns="label"), "no column 'label'"),
        (TABLE.assign(label=0), "only one class"),
        (TABLE[:40], "Too few patients"),
        (TABLE.assign(label=TABLE.label * (TABLE.index < 30)), "Too few patients have a positive"),
        (TABLE[:0], "no rows"),
        (TABLE.iloc[:, :4], "No numeric column"),
        (with_cell("f1", "high"), "Line 7, column 'f1': 'high' is not a number"),
        (with_cell("f1", "1e200"), "Line 7, column 'f1': '1e200' is too large"),
        (with_cell("label", "2"), "Line 7, column 'label': '2' is no label"),
        (with_cell("label", ""), "Line 7, column 'label': the value is missing"),
        (with_cell("patient", ""), "Line 7, column 'patient': the value is missing"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause_and_seals_nobody(seal, table, message):
    with pytest.raises(UnusableInputError, match=message):
        seal(table)
    assert not list(ledger_folder().glob("*"))


@pytest.mark.parametrize(
    ("share", "message"), [(0.01, "seal no positive patient"), (0.9, "the training side has 3")]
)
def test_a_mistyped_share_spoils_no_data_set(seal, share, message):
    with pytest.raises(UnusableInputError, match=f"--test-share {share}.*{message}"):
        seal(test_share=share)
    assert seal().provenance["sealed"]["patients"] == 8


def test_features_that_never_vary_are_refused(seal):
    with pytest.raises(UnusableInputError, match="Every feature is constant"):
        seal(TABLE.assign(f0=1.5), features=["f0"])


def test_a_recipe_without_patients_says_how_rows_were_counted(seal):
    assert "Each row counts as a patient" in seal(patient_table(), PATIENTS, patient="").notes[1]


def test_an_inventory_must_list_what_the_table_has(seal, tmp_path):
    saved(TABLE[["patient", "volume", "lesion"]][10:], tmp_path / "table.inventory.csv")
    with pytest.raises(UnusableInputError, match="no volume 'supine' of patient 'p0000'"):
        seal()


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_data(seal, tmp_path):
    clean = seal().training
    messy = TABLE.assign(label=np.where(TABLE.label, "Yes", "no")).rename(columns=str.upper)
    path = tmp_path / "messy.csv"
    path.write_text("Candidates\n\n" + messy.to_csv(index=False, sep=";", decimal=","))
    data = seal_table(path, CANDIDATES).training
    for field in ("values", "labels", "patients", "lesions", "keys"):
        np.testing.assert_array_equal(getattr(data, field), getattr(clean, field))


@pytest.mark.parametrize("spelling", ["p0000", "P0000.", "Ｐ0000", " P0000\xa0"])
def test_a_slip_in_typing_an_id_does_not_part_a_patient(seal, spelling):
    counts = seal(with_cell("patient", spelling)).provenance
    assert counts["training"]["patients"] + counts["sealed"]["patients"] == 24


def test_an_edited_ledger_is_refused(seal):
    ledger = seal().ledger
    for run in "ab":
        ledger.record_run(run)
    lines = ledger.paths[0].read_text().splitlines(keepends=True)
    ledger.paths[0].write_text(lines[0] + lines[2])
    with pytest.raises(UnusableInputError, match="edited or damaged at or just before line 2"):
        seal()


def test_a_damaged_ledger_does_not_block_other_data_sets(seal):
    with seal().ledger.paths[0].open("a") as file:
        file.write('{"cut off')
    assert len(trained(seal(OTHERS))) == 8


def test_a_ledger_that_cannot_be_written_names_the_way_out(seal, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "file" / "ledgers"))
    with pytest.raises(UnusableInputError, match="--ledger"):
        seal()
