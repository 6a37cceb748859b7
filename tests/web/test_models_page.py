import shutil

import numpy as np
import pytest

from sidelight.inference import registry
from sidelight.inference.feature import Feature
from sidelight.notes import RESEARCH_NOTICE
from sidelight.storage import bundles
from tests.support.bundles import logistic_bundle
from tests.support.review import CONTRIBUTIONS, add_report, add_study
from tests.support.web import Site


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path / "data") as site:
        yield site


def activate(site, monkeypatch, version="v1", **fields):
    """A colon model over the features of the reports that the tests make up."""
    catalogue = {each.feature: Feature(each.label) for each in CONTRIBUTIONS}
    monkeypatch.setitem(bundles.CATALOGUES, "colon", catalogue)
    data_dir = site.settings.data_dir
    folder = logistic_bundle(data_dir.parent / version, catalogue, version=version, **fields)
    bundles.install(site.database, data_dir, folder, "test")
    bundles.activate(site.database, data_dir, "colon", version, "test")


def status(site, name):
    models = site.api("engineer").get("/api/v1/models").json["models"]
    return next(model for model in models if model["name"] == name)


def test_a_new_site_shows_the_shipped_models_and_claims_nothing_about_use(site):
    for name in ("colon", "prostate"):
        model = status(site, name)
        assert model["active"]["version"] == registry.active_model(name).card.version
        assert (model["active"]["problem"], model["active"]["readers"]) == ("", None)
        assert (model["drift"]["state"], model["drift"]["cases"]) == ("too_few", 0)
    page = site.client().get("/models").text
    assert RESEARCH_NOTICE in page
    assert "No drift seen" not in page


def test_an_activation_reaches_the_running_site_with_its_label(site, monkeypatch):
    client = site.client("engineer")
    assert "v1" not in client.get("/models").text.replace("/api/v1", "")
    activate(
        site,
        monkeypatch,
        verdict="inconclusive",
        evidence="<script>",
        test={"auroc": 0.8123, "sensitivity": 0.87, "false_marks_per_volume": 2.5},
    )
    colon = client.get("/models").text.split('id="prostate"')[0]
    assert all(
        text in colon
        for text in ("colon v1", "inconclusive", "&lt;script&gt;", "0.812", "87%", "2.5 false")
    )
    assert client.get("/api/v1/models/colon/v1").json["test"]["auroc"] == 0.8123
    report = client.get("/models/colon/v1/report")
    assert report.text == "<h1>Validation report</h1>"
    assert report.headers["Content-Security-Policy"].startswith("sandbox; default-src 'none'")
    assert client.get("/models/colon/../report").status_code == 404


def test_a_bundle_that_was_lost_is_shown_as_such(site, monkeypatch):
    activate(site, monkeypatch)
    shutil.rmtree(site.settings.data_dir / "models/colon/v1")
    assert "lacks card.json" in status(site, "colon")["active"]["problem"]
    assert "Damaged" in site.client().get("/models").text


def test_acceptance_and_marks_belong_to_the_version_that_made_them(site, monkeypatch):
    activate(site, monkeypatch)
    study_id, reader = add_study(site), site.api()
    add_report(site, study_id, with_volumes=False)
    newest = add_report(site, study_id, with_volumes=False)
    add_report(site, add_study(site, "2.25.2"), with_volumes=False, model_version="v0")
    add_report(site, add_study(site, "2.25.3"), "failed", with_volumes=False)
    for number, verdict in (
        (1, {"decision": "accepted"}),
        (3, {"decision": "rejected", "reason": "stool"}),
    ):
        answer = reader.put(f"/api/v1/reports/{newest}/verdicts/mark-{number}", json=verdict)
        assert answer.status_code == 200, answer.text
    colon = status(site, "colon")
    readers = colon["active"]["readers"]
    assert (readers["accepted"], readers["rejected"], readers["rate"]) == (1, 1, 0.5)
    assert readers["rate_interval"] == pytest.approx([0.0945, 0.9055], abs=1e-3)
    assert (colon["drift"]["cases"], colon["drift"]["rows"]) == (1, 3)
    assert colon["drift"]["features"][0]["recent"]["median"] == CONTRIBUTIONS[0].value
    assert colon["drift"]["features"][0]["training"]["low"] > 1  # Only marked rows.


def test_men_unlike_the_training_data_show_as_drift_for_a_while(site):
    usual = registry.active_model("prostate").card.detail("psa").quantiles
    rows = [f"{50 + n % 20},{60 + n},3,4,T1c" for n in range(40)] * 2
    table = "\n".join(["age,psa,gleason_primary,gleason_secondary,clinical_stage", *rows])
    answer = site.api().post("/api/v1/risk/table", data=table, content_type="text/csv")
    assert answer.status_code == 200, answer.text
    drift = status(site, "prostate")["drift"]
    psa = next(feature for feature in drift["features"] if feature["feature"] == "psa")
    assert (drift["state"], drift["cases"], psa["state"]) == ("drifted", 40, "drifted")
    assert psa["training"]["median"] == np.median(usual)
    assert "Drifted" in site.client().get("/models").text
    client = site.api("engineer")
    site.clock.advance(days=2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sidelight.web.models.status.RECENT_DAYS", 1)
        assert client.get("/api/v1/models").json["models"][1]["drift"]["cases"] == 0
