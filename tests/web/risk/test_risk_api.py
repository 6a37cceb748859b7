import csv
import io
import re

import pytest
from click.testing import CliRunner
from sqlalchemy import select

from sidelight.cli import main
from sidelight.inference.registry import active_model
from sidelight.notes import RESEARCH_NOTICE
from sidelight.storage.predictions import Prediction, RiskRequest
from tests.support.prostate import MAN
from tests.support.web import Site

TABLE = f"name,{','.join(MAN)}\nSYNTHETIC^ONE,{','.join(MAN.values())}\nSYNTHETIC^TWO,64,0,3,4,T2\n"
FHIR = {"Accept": "application/fhir+json"}


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path / "data") as site:
        yield site


def first_risk(text):
    return float(next(csv.DictReader(io.StringIO(text)))["risk_5y"])


def test_form_api_and_files_give_one_number_and_the_service_stores_each(site, tmp_path):
    browser, api = site.client(), site.api()
    answer = api.post("/api/v1/risk", json=MAN | {"psa": 8.2}).json
    page = browser.post("/risk", data=MAN | {"psa": "8,2"}).text
    upload = browser.post("/risk/table", data={"file": (io.BytesIO(TABLE.encode()), "men.csv")})
    posted = api.post("/api/v1/risk/table", data=TABLE, content_type="text/csv")
    command = CliRunner().invoke(main, ["risk", "-"], input=TABLE)

    risk = answer["risk_5y"]
    assert [first_risk(text) for text in (upload.text, posted.text, command.stdout)] == [risk] * 3
    assert f'id="risk">{risk:.0%}<' in page
    assert answer["notice"] == RESEARCH_NOTICE and RESEARCH_NOTICE in page
    assert "1-scored-1-refused" in upload.headers["Content-Disposition"]
    with site.database.session() as session:
        columns = (RiskRequest.interface, RiskRequest.model_version, Prediction.risk_5y)
        stored = session.execute(select(*columns).join(Prediction).order_by(Prediction.id)).all()
    version = active_model("prostate").card.version
    assert stored == [(way, version, risk) for way in ("api", "form", "upload", "api")]
    assert not any(b"SYNTHETIC" in file.read_bytes() for file in tmp_path.rglob("sidelight.db*"))


def test_the_api_refuses_by_field(site):
    api = site.api()
    for body, fields in (
        (MAN | {"psa": -1, "clinical_stage": "pT3"}, {"psa", "clinical_stage"}),
        (MAN | {"age": [64], "psa": None}, {"age", "psa"}),
        (MAN | {"cores_postive": 3, "subject": 7}, {"cores_postive", "subject"}),
    ):
        response = api.post("/api/v1/risk", json=body)
        assert (response.status_code, set(response.json["error"]["fields"])) == (422, fields)
    assert api.post("/api/v1/risk", json=[MAN]).status_code == 400
    assert api.post("/api/v1/risk/table", data=b"").status_code == 422


def test_the_api_answers_as_fhir(site):
    api = site.api()
    plain = api.post("/api/v1/risk", json=MAN).json
    response = api.post("/api/v1/risk", json=MAN | {"subject": "Patient/7"}, headers=FHIR)
    resource = response.json
    assert response.mimetype == FHIR["Accept"]
    assert (resource["resourceType"], resource["status"]) == ("RiskAssessment", "final")
    assert resource["subject"] == {"reference": "Patient/7"}
    point, interval = resource["prediction"]
    assert point["probabilityDecimal"] == pytest.approx(100 * plain["risk_5y"])
    ends = [end["value"] / 100 for end in interval["probabilityRange"].values()]
    assert ends == pytest.approx(plain["risk_5y_interval"])
    assert {"text": RESEARCH_NOTICE} in resource["note"]
    refusal = api.post("/api/v1/risk", json=MAN | {"psa": -1}, headers=FHIR)
    assert (refusal.status_code, refusal.json["resourceType"]) == (422, "OperationOutcome")


def test_the_description_matches_the_answer(site):
    api = site.api()
    schemas = api.get("/api/v1/openapi.json").json["components"]["schemas"]
    answer = api.post("/api/v1/risk", json=schemas["RiskRecord"]["examples"][0]).json
    assert answer.keys() == schemas["RiskAnswer"]["properties"].keys()


def test_the_pages_whole_numbers_add_up(site):
    browser = site.client()
    for psa in (0.5, 3, 5.7, 6, 9, 14, 33, 200):
        page = browser.post("/risk", data=MAN | {"psa": psa}).text
        typical, total = map(int, re.findall(r'"amount">(\d+) in 100', page))
        moves = re.findall(r">(adds|takes off) (\d+)<", page)
        assert typical + sum(int(n) * (1 if way == "adds" else -1) for way, n in moves) == total
        assert len(re.findall(r'y="\d+" class="recurs"', page)) == total


def test_typed_text_stays_text(site):
    response = site.client().post("/risk", data=MAN | {"psa": '"><b>bold'})
    assert response.status_code == 422
    assert "<b>" not in response.text
