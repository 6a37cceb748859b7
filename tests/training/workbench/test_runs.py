import json
import shlex

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sidelight.errors import SidelightError
from sidelight_training.cli import main
from sidelight_training.workbench import runs
from sidelight_training.workbench.choices import Validation
from sidelight_training.workbench.validation import plan_validation
from sidelight_training.workbench.work import Work
from tests.support.workbench import mixed_table


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    kind=st.sampled_from(["folds", "lopo", "splits", "groups"]),
    folds=st.integers(2, 50),
    seed=st.integers(0, 1000),
)
def test_no_validation_puts_a_patient_on_both_sides(bench, kind, folds, seed):
    data, random = bench.table.data, np.random.default_rng(seed)
    chosen = np.zeros(72, dtype=bool)
    chosen[
        [
            *random.choice(np.flatnonzero(data.labels), 3),
            random.choice(np.flatnonzero(~data.labels)),
        ]
    ] = True
    validation = Validation(kind=kind, folds=folds, test_group="few")
    plan = plan_validation(data, validation, bench.table.recipe.changed(seed=seed), {"few": chosen})
    assert plan.splits
    for fitted, held in plan.splits:
        assert not set(data.patients[fitted]) & set(data.patients[held])


def test_features_that_only_identify_the_patient_earn_nothing(open_table):
    frame, random = mixed_table(patients=90), np.random.default_rng(0)
    frame["label"] = np.repeat(random.integers(0, 2, 90), 3)
    frame["noise"] = np.repeat(random.normal(size=90), 3) + random.normal(0, 1e-4, 270)
    run = open_table(frame).run("knn", {"features": ["noise"]}, parameters={"n_neighbors": 1})
    assert run["figures"]["auroc"] < 0.65


@pytest.mark.parametrize("balancing", ["none", "subsample"])
def test_the_dummy_scores_one_half_and_calls_no_row(bench, balancing):
    run = bench.run("dummy", balancing=balancing)
    assert run["figures"]["auroc"] == 0.5
    assert set(run["margins"]) == {0}


def test_figures_are_those_of_the_rows_margins(bench):
    run, labels = bench.run("logistic"), bench.table.data.labels
    called = np.array(run["margins"]) > 0
    assert run["figures"]["accuracy"] == pytest.approx((called == labels).mean())
    assert run["figures"]["sensitivity"] == pytest.approx(called[labels].mean())
    assert np.trapezoid(run["roc"]["y"], run["roc"]["x"]) == pytest.approx(
        run["figures"]["auroc"], abs=0.01
    )
    assert run["figures"]["auroc"] > 0.7


def test_gmlvq_shows_its_learning_and_what_it_found_relevant(bench):
    run = bench.run("gmlvq", validation={"kind": "splits", "repeats": 3})
    assert run["relevances"]["features"][0] == "signal"
    assert {len(curve) for side in run["learning"].values() for curve in side.values()} == {51}
    assert run["learning"]["validation"]["auroc"][-1] == pytest.approx(run["figures"]["auroc"])
    left_out = bench.run("glvq", validation={"kind": "lopo"})
    assert left_out["learning"]["validation"]["auroc"][-1] == pytest.approx(
        left_out["figures"]["auroc"], abs=0.05
    )


def test_chosen_groups_score_only_the_validation_group(bench):
    bench.call("groups", {"name": "first", "rows": list(range(20))})
    run = bench.run(validation={"kind": "groups", "test_group": "first"})
    assert [margin is not None for margin in run["margins"]] == [row < 20 for row in range(72)]
    assert run["notes"] == ["Rows that did not train, since their patients are in 'first': 1."]
    validation = {"kind": "groups", "train_group": "first", "test_group": "first"}
    assert "no positive row to train on" in bench.run(validation=validation)["error"]


def test_a_sample_is_declared_and_can_be_declined(bench, monkeypatch):
    monkeypatch.setitem(runs.MOST_TRAINING_ROWS, "knn", 30)
    assert "on a sample" in bench.run("knn")["summary"]
    assert "on a sample" not in bench.run("knn", all_rows=True)["summary"]


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"view": {"features": []}}, "at least one feature"),
        ({"view": {"features": ["patient"]}}, "the patient column"),
        ({"classifier": "knn", "parameters": {"n_neighbors": 0}}, "n_neighbors"),
        ({"classifier": "knn", "balancing": "weights"}, "subsampling"),
        ({"validation": {"folds": 1}}, "validation.folds"),
        ({"validation": {"kind": "groups", "test_group": "none"}}, "no group 'none'"),
    ],
)
def test_a_run_that_cannot_be_made_says_why_and_is_not_counted(bench, asked, cause):
    assert cause in bench.run(**asked)["error"]
    assert bench.call("work")["runs_tried"] == 0


def test_fit_reproduces_a_run_and_its_frozen_model_exactly(bench, tmp_path):
    sealed_before = bench.table.sealed.provenance["sealed"]
    bench.run("logistic")
    bench.call("exclusions", {"name": "Looked wrong", "rows": [0, 1, 2, 7]})
    view = {"alpha": 3, "distance": "cosine", "scaling": "range"}
    run = bench.run("glvq", view, balancing="subsample", validation={"kind": "lopo"})
    assert bench.job("freeze", {"run": 2})["frozen"][0]["run"] == 2

    frozen, again = bench.work.model_folder(2), tmp_path / "again"
    result = CliRunner().invoke(main, [*shlex.split(run["fit_command"])[1:-1], str(again)])
    assert result.exit_code == 0, result.output
    assert (again / "model.onnx").read_bytes() == (frozen / "model.onnx").read_bytes()
    card = json.loads((again / "card.json").read_text())
    assert card["lopo"]["auroc"] == pytest.approx(run["figures"]["auroc"], abs=1e-12)
    assert card["provenance"]["runs_tried"] == 2
    assert card["provenance"]["exclusions"] == [{"rows": 4, "reason": "Looked wrong"}]
    assert card["provenance"]["training"]["rows"] == 68
    assert card["provenance"]["sealed"] == sealed_before
    assert card["test_openings"] == 0
    assert CliRunner().invoke(main, shlex.split(run["test_command"])[1:]).exit_code == 0


def test_excluded_rows_leave_every_view_until_restored(bench):
    bench.call("exclusions", {"name": "Outliers", "rows": [3, 4]})
    assert bench.job("projection", bench.view)["x"][3:5] == [None, None]
    assert bench.call("observations", {"features": []})["total"] == 70
    assert bench.run()["margins"][3:5] == [None, None]
    bench.call("exclusions", {"name": "Outliers"}, "DELETE")
    assert None not in bench.run()["margins"]


@pytest.mark.parametrize(
    ("kind", "entry", "cause"),
    [
        ("groups", {"name": "Taken", "rows": [2]}, "already among the groups"),
        ("groups", {"name": " ", "rows": [2]}, "name"),
        ("groups", {"name": "Past the end", "rows": [72]}, "another table"),
        ("exclusions", {"name": "All", "rows": list(range(72))}, "every row"),
    ],
)
def test_a_refused_change_leaves_the_work_as_it_was(bench, kind, entry, cause):
    before = bench.call("groups", {"name": "Taken", "rows": [1]})
    assert cause in bench.call(kind, entry)["error"]
    assert bench.call("work") == before


def test_work_reopens_whole(open_table):
    bench = open_table()
    bench.call("groups", {"name": "=Few <b>", "rows": [1, 2]})
    bench.call("exclusions", {"name": "Blurred", "rows": [5]})
    bench.call("view", bench.view | {"projection": "lamp", "alpha": 3}, "PUT")
    bench.run("gmlvq")
    before = bench.call("work"), bench.call("runs/1")
    again = open_table()
    assert (again.call("work"), again.call("runs/1")) == before
    assert again.view["projection"] == "lamp"


def test_work_is_never_overwritten_by_another_table_or_process(open_table, tmp_path):
    bench = open_table()
    bench.call("groups", {"name": "Few", "rows": [1, 2]})
    saved = tmp_path / "work" / "work.json"
    before = saved.read_bytes()
    with pytest.raises(SidelightError, match="Another workbench"):
        Work(bench.table, saved.parent)
    with pytest.raises(SidelightError, match="other rows"):
        open_table(mixed_table(seed=1))
    assert saved.read_bytes() == before
    saved.write_bytes(before[:40])
    with pytest.raises(SidelightError, match="damaged"):
        open_table()
