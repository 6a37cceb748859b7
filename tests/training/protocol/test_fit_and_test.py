import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import roc_auc_score

from sidelight.errors import UnusableInputError
from sidelight.inference.bundle import read_card
from sidelight.inference.model import load_model
from sidelight.notes import RESEARCH_NOTICE
from sidelight_training.cli import main
from sidelight_training.protocol import classification
from sidelight_training.protocol.fit import fit, seal_for_fitting
from sidelight_training.protocol.pitfalls import KERNEL, MANY_RUNS, PICKED, run_pitfalls
from sidelight_training.protocol.sealing import Sources
from sidelight_training.protocol.test import open_test, restore_test
from tests.support.candidate_tables import (
    CANDIDATES,
    PATIENTS,
    candidate_table,
    patient_table,
    saved,
)
from tests.support.needs import shared

ROLES = ["--patient", "patient", "--label", "label", "--lesion", "lesion"]
TABLE = candidate_table(18, 270, 6)


def train(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def card_of(folder):
    return json.loads((folder / "card.json").read_text())


@pytest.fixture
def table(tmp_path):
    return saved(TABLE, tmp_path / "data" / "table.csv")


def test_real_candidates_from_fit_to_a_second_opening(tmp_path, monkeypatch):
    embolism = shared("data/candidates/kdd-2006-embolism.csv")
    monkeypatch.chdir(tmp_path)
    output = train("fit", embolism, *ROLES, "--out", "first")
    card = card_of(tmp_path / "first")
    assert "among candidates" in output and RESEARCH_NOTICE in output
    assert ("test" in card, card["verdict"]) == (False, "untested")
    assert card["lopo"]["auroc"] > card["nested"]["auroc"] > 0.75
    assert card["lopo"]["folds"] == "leave-one-patient-out"

    shutil.copy(embolism, "copy.csv")
    train("fit", "copy.csv", *ROLES, "--classifier", "fisher", "--seed", 4, "--out", "second")
    monkeypatch.chdir(tmp_path / "first")
    train("test", ".")
    card = card_of(tmp_path / "first")
    assert (card["test"]["patients"], card["test_openings"]) == (7, 1)
    assert (card["verdict"], card["provenance"]["runs_tried"]) == ("inconclusive", 2)

    for folder in (".", "../second"):
        assert "already opened" in train("test", folder, status=1)
    assert "already opened" in train("test", "../second", "--reason", " ", status=1)
    assert "test" not in card_of(tmp_path / "second")
    train("test", "../second", "--reason", "A second look")
    card = card_of(tmp_path / "second")
    assert (card["test_openings"], card["provenance"]["runs_tried"]) == (2, 2)
    assert "A second look" in (tmp_path / "second" / "report.html").read_text()


def test_a_good_model_is_accepted_and_its_graph_gives_the_tests_figures(tmp_path):
    table = patient_table(180, shift=2.5)
    result = fit(saved(table, tmp_path / "t.csv"), PATIENTS.changed(folds=5), tmp_path / "model")
    card = open_test(tmp_path / "model")
    assert (card.verdict, card.features) == ("accepted", ["f0"])
    assert "5 folds grouped by patient" in (tmp_path / "model" / "report.html").read_text()
    sealed = table[~table.patient.isin(result.training.frame.patient)]
    marked = load_model(tmp_path / "model").predict(sealed[["f0"]]) >= card.threshold
    assert card.test.sensitivity == pytest.approx(marked[sealed.label == 1].mean())


def test_sealed_rows_have_no_influence_on_the_model(table, tmp_path):
    sources = Sources(table, ledger=tmp_path / "ledger.jsonl")
    first = fit(sources, CANDIDATES, tmp_path / "a")
    changed = TABLE.copy()
    sealed = ~changed.patient.isin(first.training.frame.patient)
    changed.loc[sealed, "f0"] *= -100
    saved(changed, table)
    second = fit(sources, CANDIDATES, tmp_path / "b")
    for field in ("version", "threshold", "lopo", "nested", "feature_details", "reference_row"):
        assert getattr(second.card, field) == getattr(first.card, field)
    assert "P00" not in "".join(p.read_text(errors="ignore") for p in (tmp_path / "a").iterdir())


def test_a_saved_recipe_reproduces_the_model_and_counts_as_the_same_run(table, tmp_path):
    options = ["--balancing", "subsample", "--unit-rows", "--false-marks", 1, "--exclude", "f4,f5"]
    train("fit", table, *ROLES, *options, "--classifier", "knn", "--out", tmp_path / "a")
    train("fit", table, "--recipe", tmp_path / "a" / "recipe.json", "--out", tmp_path / "b")
    assert card_of(tmp_path / "a") == card_of(tmp_path / "b")
    assert card_of(tmp_path / "b")["extras"]["selection"]["pool"] == 4


def test_a_rebuild_keeps_its_result_unscored_and_another_model_does_not(
    table, tmp_path, monkeypatch
):
    folder = tmp_path / "model"
    fit(table, CANDIDATES, folder)
    tested = open_test(folder)
    monkeypatch.delattr(classification, "assess")
    assert fit(table, CANDIDATES, folder).card.test_openings == 1
    assert restore_test(folder) == tested

    fit(table, CANDIDATES.changed(operating_point={"false_marks": 0.1}), folder)
    with pytest.raises(UnusableInputError, match="no test result for this model"):
        restore_test(folder)
    assert read_card(folder / "replaced" / tested.version) == tested


def test_a_moved_or_changed_table_costs_no_opening(table, tmp_path):
    fit(table, CANDIDATES, tmp_path / "model")
    moved = table.rename(tmp_path / "moved.csv")
    assert "--table" in train("test", tmp_path / "model", status=1)
    saved(TABLE[:-1], table)
    assert "not the file" in train("test", tmp_path / "model", status=1)
    assert open_test(tmp_path / "model", table=moved).test_openings == 1


def test_of_two_openings_at_once_only_one_goes_through(table, tmp_path):
    fit(table, CANDIDATES, tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    with ThreadPoolExecutor() as pool:
        tries = [pool.submit(open_test, tmp_path / name) for name in "ab"]
    assert [each.exception().code for each in tries if each.exception()] == ["test_already_opened"]


def test_a_misspelt_criterion_stops_the_fit(table, tmp_path):
    recipe = CANDIDATES.changed(criteria={"figures": [{"figure": "auc", "at_least": 0.8}]})
    with pytest.raises(UnusableInputError, match="name 'auc', but the figures are auroc"):
        fit(table, recipe, tmp_path / "model")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--label", "label"], "--patient"),
        ([*ROLES, "--classifier", "oracle"], "No classifier 'oracle'"),
        ([*ROLES, "--false-marks", 1, "--sensitivity", 0.9], "not both"),
        ([*ROLES, "--horizon", 60], "needs --time"),
    ],
)
def test_wrong_usage_exits_with_2(table, tmp_path, arguments, message):
    assert message in train("fit", table, *arguments, "--out", tmp_path / "model", status=2)


def test_follow_up_makes_a_survival_model_and_is_no_feature(tmp_path):
    table = patient_table(66)
    table["months"] = 60 - 25 * table.label + 20 * np.sin(table.index)
    path, folder = saved(table, tmp_path / "t.csv"), tmp_path / "model"
    output = train("fit", path, *ROLES[:4], "--time", "months", "--horizon", 48, "--out", folder)
    assert "Horizon:  48" in output and "months" not in card_of(folder)["features"]
    for command in ("compare", "pitfalls"):
        assert "censoring" in train(command, path, "--recipe", folder / "recipe.json", status=1)


def test_the_smallest_allowed_table_goes_all_the_way(tmp_path):
    recipe = PATIENTS.changed(design={"classifier": "rbf-svm"})
    fit(saved(patient_table(12, shift=1), tmp_path / "t.csv"), recipe, tmp_path / "model")
    assert open_test(tmp_path / "model").test.events == 2


def test_the_report_stands_alone_and_shows_column_names_as_text(tmp_path, browser):
    name = "<img src=x onerror=alert(1)>"
    fit(saved(TABLE.rename(columns={"f0": name}), tmp_path / "t.csv"), CANDIDATES, tmp_path / "m")
    report = tmp_path / "m" / "report.html"
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    text = page.inner_text("main")
    assert name in text and RESEARCH_NOTICE in text and "Verdict: untested" in text
    titles = [svg.get_attribute("aria-label").split(":")[0] for svg in page.locator("svg").all()]
    assert titles == ["FROC", "ROC", "Calibration", "Feature selection"]
    assert (requests, page.locator("script, img").count()) == ([report.as_uri()], 0)
    assert report.stat().st_size < 40_000


def test_the_report_claims_no_validation_of_features_picked_by_eye(table, tmp_path):
    train("fit", table, *ROLES, "--no-select", "--features", "f0,f1", "--out", tmp_path / "m")
    report = (tmp_path / "m" / "report.html").read_text()
    assert "the nested estimate flatters too" in report and "kept in" not in report


@pytest.mark.parametrize("kept_labels", [[0, 1], [0], [1]])
def test_training_only_patients_are_measured_apart(tmp_path, kept_labels):
    extra = candidate_table(12, 120, 6, shift=0, seed=1).assign(patient=lambda t: "X" + t.patient)
    extra = extra[extra.label.isin(kept_labels)].assign(training_only="yes")
    path = saved(pd.concat([TABLE, extra]), tmp_path / "t.csv")
    result = fit(path, CANDIDATES, tmp_path / "m")
    data, card = result.training, card_of(tmp_path / "m")
    own = data.frame.patient.str.startswith("P").to_numpy()
    for name in ("lopo", "nested"):
        scores, apart = (
            getattr(result.development, f"{name}_scores").scores,
            card[name]["training_only"],
        )
        assert card[name]["auroc"] == pytest.approx(roc_auc_score(data.labels[own], scores[own]))
        assert (card[name]["rows"], apart["rows"]) == (own.sum(), len(extra))
        assert (apart["auroc"] is None) == (len(kept_labels) == 1)
    assert "Nested, training-only" in train("test", tmp_path / "m")
    assert "Nested, training-only" in (tmp_path / "m" / "report.html").read_text()
    compared = train("compare", path, *ROLES, "--volume", "volume", "--classifier", "fisher")
    assert f"{card['lopo']['auroc']:.3f}  {card['nested']['auroc']:.3f}" in compared


def test_compare_ranks_on_the_folds_of_fit_and_counts_its_runs(table, tmp_path):
    output = train("compare", table, *ROLES, "--classifier", "dummy,fisher")
    train("fit", table, *ROLES, "--classifier", "fisher", "--out", tmp_path / "model")
    card = card_of(tmp_path / "model")
    first, second = (line for line in output.splitlines() if line.startswith(("dummy", "fisher")))
    assert first.split()[:3] == ["fisher", *(f"{card[k]['auroc']:.3f}" for k in ("lopo", "nested"))]
    assert "0.500" in second
    assert (card["provenance"]["runs_tried"], card["test_openings"]) == (2, 0)


def test_each_pitfall_misleads_as_published(tmp_path):
    table = candidate_table(30, 360, 10, shift=1.1)
    twin = np.flatnonzero(table.label)[1::2]
    table.iloc[twin, 4:] = table.iloc[twin - 1, 4:].to_numpy() + 0.01
    sealed = seal_for_fitting(saved(table, tmp_path / "t.csv"), CANDIDATES)
    results = run_pitfalls(sealed.training, CANDIDATES, repeats=2)
    found = {key: figures["sensitivity"] for key, figures in results.experiments.items()}
    aurocs = {key: figures["auroc"] for key, figures in results.experiments.items()}
    assert found[KERNEL, "resubstitution"] == 1
    assert max(found[KERNEL, "LOPO"], found[KERNEL, "test"]) < 0.3
    assert found[PICKED, "test"] > found[PICKED, "LOPO"]
    assert aurocs[MANY_RUNS, "LOPO"] > aurocs[MANY_RUNS, "test"] + 0.1
    assert list(results.folds) == ["candidate", "lesion", "volume", "patient"]
    assert results.folds["volume"]["forest"] > results.folds["patient"]["forest"] + 0.1
    assert not sealed.ledger.openings


def test_pitfalls_prints_the_published_figures_beside_the_tables(tmp_path):
    table = saved(patient_table(36), tmp_path / "t.csv")
    output = train("pitfalls", table, *ROLES[:4], "--repeats", 1)
    assert "98% at 4.1" in output and "specificity" in output
