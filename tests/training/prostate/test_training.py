import json

import numpy as np
import onnx
import pandas as pd
import pytest
from click.testing import CliRunner

from sidelight.inference.model import load_model
from sidelight.prostate.answer import explain_risk
from sidelight.prostate.record import read_record, read_records
from sidelight.prostate.risk import estimate_risks
from sidelight.web.risk.pictures import steps
from sidelight_training.cli import main
from tests.support.prostate import MAN, in_cleveland_format, simulate_cohort

QUICK = ("--folds", 3, "--resamples", 20)


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def saved(table, path):
    table.to_csv(path, index=False)
    return path


def train(folder, cohort, *options):
    site, out = saved(cohort, folder / "site.csv"), folder / "model"
    run(
        "prostate", "fit", site, "--out", out, "--ledger", folder / "ledger.jsonl", *QUICK, *options
    )
    return load_model(out)


def on_new_men(model):
    cohort = simulate_cohort(3000, seed=99)
    men, problems = read_records(cohort.astype(str))
    assert not problems
    return estimate_risks(men, model), cohort.true_risk.to_numpy()


@pytest.fixture(scope="module")
def site_model(tmp_path_factory):
    """6,000 training men with all nine features, most of them censored before five years."""
    return train(tmp_path_factory.mktemp("site"), simulate_cohort(9000, seed=1))


def test_training_recovers_the_true_risks_under_heavy_censoring(site_model):
    lopo = site_model.card.lopo
    assert lopo.censored_before_horizon > 0.55 * lopo.patients
    risks, truth = on_new_men(site_model)
    assert risks.risk.mean() == pytest.approx(truth.mean(), abs=0.015)
    assert np.abs(risks.risk - truth).mean() < 0.025
    assert np.corrcoef(risks.risk, truth)[0, 1] > 0.97
    assert np.mean((risks.low <= truth) & (truth <= risks.high)) > 0.7


def test_a_sites_model_uses_cores_and_volume_and_says_when_it_lacks_them(site_model):
    def answer(**more):
        man = read_record(MAN | more)
        return explain_risk(man, estimate_risks(man, site_model), site_model)

    few = answer(cores_positive="1/12", prostate_volume="40")
    assert not few.not_used
    assert answer(cores_positive="9/12", prostate_volume="40").risk_5y > 1.5 * few.risk_5y
    assert answer(cores_positive="1/12", prostate_volume="90").risk_5y < few.risk_5y
    lacking = answer(cores_positive="1/12")
    assert "Prostate volume is not known" in lacking.notes[0].message
    words = {step.reason.feature: step.in_words for step in steps(lacking)}
    assert words["prostate_volume"] == "assumed typical"
    # The simulated cumulative hazard grows as time to the power of 0.8.
    curve = {point.years: point.recurrence_free for point in few.curve}
    assert np.log(curve[2]) / np.log(curve[5]) == pytest.approx(0.4**0.8, abs=0.04)


def test_the_graph_has_no_room_for_patient_rows(site_model):
    graph = onnx.load(site_model.folder / "model.onnx").graph
    assert max(size for constant in graph.initializer for size in constant.dims or [1]) < 25


@pytest.mark.parametrize("model", ["logistic", "gmlvq"])
def test_a_balanced_classifier_is_calibrated_to_the_true_risk(tmp_path, model):
    cohort = simulate_cohort(1500, seed=2)
    fitted = train(tmp_path, cohort, "--model", model, "--alpha", 3)
    risks, truth = on_new_men(fitted)
    # Among the men whose label is known the share is over a third, and after balancing a half.
    assert risks.risk.mean() == pytest.approx(truth.mean(), abs=0.04)
    assert np.corrcoef(risks.risk, truth)[0, 1] > 0.8
    assert ((risks.low < risks.risk) & (risks.risk < risks.high)).all()
    assert len(fitted.card.features) == 9


def test_any_subset_of_the_features_trains_and_later_columns_never_do(tmp_path):
    cohort = simulate_cohort(600, seed=3)
    table = cohort[["patient", "psa", "cores_positive", "recurrence"]].assign(
        years=cohort.months / 12, margins=cohort.recurrence
    )
    model = train(tmp_path, table, "--time", "years", "--time-unit", "years", "--no-select")
    assert model.card.features == ["psa", "cores_positive"]
    assert model.card.lopo.comparators == {}
    site = tmp_path / "site.csv"
    options = ("--time", "years", "--features", "margins", "--out", tmp_path / "other")
    assert "not known before surgery" in run("prostate", "fit", site, *options, status=1)


def test_an_external_cohort_opens_once_and_a_rebuild_scores_nothing(tmp_path, monkeypatch):
    cohort = simulate_cohort(400, seed=4)
    cohort = cohort.drop(columns=["prostate_volume", "cores_total", "cores_positive"])
    external = saved(in_cleveland_format(simulate_cohort(400, seed=5)), tmp_path / "external.csv")
    assert train(tmp_path, cohort, "--test", external).card.test is None
    out = tmp_path / "model"
    run("test", out)
    card = json.loads((out / "card.json").read_text())
    for figures in (card["lopo"], card["test"]):
        assert list(figures["comparators"]) == ["CAPRA", "D'Amico", "MSKCC nomogram"]
        for each in (figures, *figures["comparators"].values()):
            for name in ("auroc", "concordance", "brier", "calibration_observed", "net_benefit"):
                assert np.shape(each[f"{name}_interval"]) == (*np.shape(each[name]), 2)
    assert "Decision curve" in (out / "report.html").read_text()
    assert "already opened" in run("test", out, status=1)
    assert "SIM-" not in (tmp_path / "ledger.jsonl").read_text() + json.dumps(card)

    monkeypatch.delattr("sidelight_training.prostate.method.assess")
    train(tmp_path, cohort, "--test", external)
    run("test", out, "--recorded")
    rebuilt = json.loads((out / "card.json").read_text())
    assert (rebuilt["test"], rebuilt["test_openings"]) == (card["test"], 1)


def test_routes_are_compared_on_the_same_folds_where_the_dummy_scores_a_half(tmp_path):
    site = saved(simulate_cohort(900, seed=6), tmp_path / "site.csv")
    models = ("--model", "cox", "--model", "knn", "--model", "dummy")
    output = run("prostate", "compare", site, *models, "--repeats", 1, "--folds", 3)
    rows = {line.split()[0]: line.split()[1:] for line in output.splitlines() if line}
    assert float(rows["dummy"][0]) == 0.5
    assert float(rows["cox"][0]) > 0.65
    for model in ("cox", "knn", "dummy"):
        expected, observed = (float(cell.rstrip("%")) for cell in rows[model][-2:])
        assert expected == pytest.approx(observed, abs=2)


def test_plain_fit_gives_a_survival_model_for_any_table_with_follow_up(tmp_path):
    random = np.random.default_rng(0)
    wear, noise = random.normal(size=(2, 500))
    fails, leaves = random.exponential(np.exp(wear)), random.exponential(2, 500)
    table = pd.DataFrame({"unit": range(500), "wear": wear, "noise": noise})
    table = table.assign(weeks=np.minimum(fails, leaves), failed=fails < leaves)
    columns = ("--patient", "unit", "--label", "failed", "--time", "weeks", "--horizon", 1)
    run("fit", saved(table, tmp_path / "t.csv"), *columns, "--folds", 3, "--out", tmp_path / "m")
    model = load_model(tmp_path / "m")
    assert model.card.features == ["wear"]
    truth = 1 - np.exp(-np.exp([1, 0, -1]))
    assert model.predict([[-1], [0], [1]]) == pytest.approx(truth, abs=0.07)
