import numpy as np
import pytest

from sidelight.errors import SidelightError
from sidelight_training.workbench import table as table_module
from sidelight_training.workbench.choices import View
from tests.support.workbench import TOKEN, mixed_table


def test_sealed_patients_are_in_no_answer(bench):
    everyone = set(mixed_table().patient)
    described = bench.call("table")
    sealed = everyone - set(described["patient_ids"])
    listing = bench.call("observations", {"features": bench.view["features"], "count": 500})
    assert len(sealed) == 12
    assert (
        described["rows"] == listing["total"] == len(bench.job("projection", bench.view)["x"]) == 72
    )
    assert not any(patient in str([described, listing]) for patient in sealed)


def test_sealed_values_change_nothing_that_is_shown(open_table):
    def shown(bench):
        rows = {"view": bench.view, "rows": list(range(20))}
        answers = [bench.job("projection", bench.view), bench.job("feature-map", bench.view)]
        return [*answers, bench.job("scores", rows), bench.run()["margins"]]

    frame, first = mixed_table(), open_table()
    before = shown(first)
    frame.loc[~frame.patient.isin(first.table.data.patient_ids), "signal"] += 1000
    assert shown(open_table(frame)) == before


def test_each_column_is_a_feature_or_has_its_reason(bench):
    described = bench.call("table")
    notes = {feature["name"]: feature["note"] for feature in described["features"]}
    assert notes.pop("gappy").endswith(" missing")
    assert notes == {
        "signal": "",
        "noise": "",
        "flat": "constant",
        "stage": "stage",
        "side": "1 is right",
    }
    assert bench.view["features"] == ["signal", "noise", "gappy", "stage", "side"]
    assert {column["name"]: column["reason"] for column in described["left_out"]} == {
        "patient": "the patient column",
        "label": "the label column",
        "scanner": "text, and neither two categories nor clinical stages",
    }


@pytest.mark.parametrize(
    ("alpha", "beta", "codes"),
    [(10, 1, [3, 11, 12, 20]), (3, 1, [3, 4, 5, 6]), (1, 0, [0, 1, 1, 2]), (0, 0, [0, 0, 0, 0])],
)
def test_stages_follow_alpha_and_beta(bench, alpha, beta, codes):
    view = View(features=["stage"], alpha=alpha, beta=beta)
    expected = bench.table.frame.stage.map(
        dict(zip(["T1c", "T2a", "cT2b", "T3"], codes, strict=True))
    )
    np.testing.assert_array_equal(bench.table.encoded(view).columns(["stage"])[:, 0], expected)
    assert bench.table.codes_in_use(view)["stage"]["t4"] == 3 * alpha


def test_more_than_two_classes_need_a_positive_one(open_table):
    with pytest.raises(SidelightError, match="--positive"):
        open_table(label="scanner")
    bench = open_table(label="scanner", positive="b")
    assert bench.call("table")["classes"] == ["Not b", "b"]
    assert bench.call("column", {"view": bench.view, "name": "scanner"})["categories"] == list(
        "abc"
    )
    assert 0 < bench.run()["figures"]["auroc"] < 1


def test_without_a_label_or_patients_the_maps_work_and_classifiers_say_why_not(open_table):
    bench = open_table(mixed_table().drop(columns=["label", "patient"]))
    assert bench.call("table")["labels"] is None
    assert len(bench.job("projection", bench.view)["x"]) == 72
    assert "--label" in bench.run()["error"]
    assert "both classes" in bench.job("projection", bench.view | {"projection": "gmlvq"})["error"]


def test_a_copy_of_the_label_is_flagged_and_cannot_be_trained_on(open_table):
    bench = open_table(mixed_table().assign(outcome=lambda frame: 5 * frame.label))
    assert bench.table.notes["outcome"] == "gives the label away"
    assert "outcome" not in bench.view["features"]
    assert "reproduces the label" in bench.run(view={"features": ["outcome"]})["error"]


def test_named_features_are_ticked_and_one_that_cannot_be_is_refused(open_table):
    assert open_table(features=["Stage", "signal"]).view["features"] == ["stage", "signal"]
    with pytest.raises(SidelightError, match="'scanner' cannot be a feature"):
        open_table(features=["scanner"])


def test_a_table_past_the_limit_is_refused(open_table, monkeypatch):
    monkeypatch.setattr(table_module, "MOST_ROWS", 50)
    with pytest.raises(SidelightError, match="up to 50 rows"):
        open_table()


def test_rows_list_selected_first_and_sort_as_numbers(bench):
    asked = {"features": ["signal"], "sort": "signal", "descending": True, "selection": [5, 9]}
    listing = bench.call("observations", asked)
    signal = [float(row["cells"][listing["columns"].index("signal")]) for row in listing["rows"]]
    assert {row["row"] for row in listing["rows"][:2]} == {5, 9}
    assert signal[2:] == sorted(signal[2:], reverse=True)


def test_histograms_count_each_side_without_the_gaps(bench):
    histograms = bench.job("scores", {"view": bench.view, "rows": list(range(10))})["histograms"]
    known = ~np.isnan(bench.table.data.values)
    assert [sum(each["chosen"]) for each in histograms] == known[:10].sum(axis=0).tolist()
    assert [sum(each["rest"]) for each in histograms] == known[10:].sum(axis=0).tolist()


@pytest.mark.parametrize(("correlation", "expected"), [("pearson", -0.7), ("spearman", -1)])
def test_correlated_features_lie_together(open_table, correlation, expected):
    bench = open_table(mixed_table().assign(mirror=lambda frame: -np.exp(frame.noise)))
    layout = bench.job("feature-map", bench.view | {"correlation": correlation})
    points = np.column_stack([layout["x"], layout["y"]])
    assert np.linalg.norm(points[:-1] - points[-1], axis=1).argmin() == 1
    assert layout["closest"][-1]["name"] == "noise"
    assert -1.001 < layout["closest"][-1]["correlation"] < expected + 0.001


@pytest.mark.parametrize(
    "path", ["/", "/api/table", "/api/work", "/api/thumbnails/0", "/api/runs/1"]
)
def test_nothing_of_the_table_is_served_without_the_token(bench, path):
    assert bench.client.get(path).status_code == 403
    assert bench.client.get(f"{path}?token=wröng").status_code == 403


def test_the_page_answers_only_to_a_loopback_name(bench):
    assert bench.client.get(f"/?token={TOKEN}").status_code == 200
    assert bench.client.get(f"/?token={TOKEN}", headers={"Host": "other.test"}).status_code == 400
