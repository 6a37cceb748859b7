import io
import shutil

import numpy as np
import pytest
from PIL import Image
from sqlalchemy import select

from sidelight.reports.html.parts import person_name
from sidelight.storage.audit import AuditEvent
from sidelight.storage.base import utc_now
from sidelight.storage.files import image_folder
from sidelight.storage.studies import Delivery, Report, Study
from sidelight.studies.states import TWO_PATIENTS
from tests.support.review import add_report, add_study
from tests.support.web import Site

PACS = {"name": "pacs", "ae_title": "PACS", "host": "127.0.0.1", "port": 4242}


def pixels(answer):
    assert answer.status_code == 200
    return np.asarray(Image.open(io.BytesIO(answer.data)))


def test_the_list_is_searched_filtered_and_paged(site):
    add_report(site, add_study(site, "2.25.1", "PHANTOM^ÅNGSTRÖM"))
    add_report(site, add_study(site, "2.25.2"), marks=[])
    add_report(site, add_study(site, "2.25.3"), "failed")
    add_study(site, "2.25.4")
    api = site.api()

    def found(**query):
        studies = api.post("/api/v1/studies/search", json=query).json["studies"]
        return [(study["id"], study["mark_count"]) for study in studies]

    assert found() == [(4, None), (3, None), (2, 0), (1, 3)]
    assert found(search="angstrom") == found(with_marks=True) == [(1, 3)]
    assert (found(search=" 2.25.2 "), found(search="25")) == ([(2, 0)], [])  # Only a whole UID.
    assert found(in_progress=True) == [(4, None)]
    assert found(page=2, page_size=3) == [(1, 3)]
    assert found(since="2026-03-15") == []
    assert api.get("/api/v1/studies?state=failed").json["total"] == 1
    assert api.get("/api/v1/studies?search=PHANTOM").status_code == 422  # Never in an address.
    assert "state" in api.get("/api/v1/studies?state=lost").json["error"]["message"]


@pytest.mark.parametrize("status", ["declined", "failed", "held"])
def test_a_study_that_was_not_examined_says_so_and_why(site, status):
    if status == "held":
        add_study(site, state="held", message=TWO_PATIENTS)
    else:
        add_report(site, add_study(site), status)
    client = site.client()
    for path in ("/studies", "/studies/1"):
        page = client.get(path).text
        assert "not examined" in page.lower()
        assert ("two patients" if status == "held" else f"The cause of being {status}") in page
        assert "No marks" not in page


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("PHANTOM^SEED^7^^", "PHANTOM, SEED 7"),
        ("^SEED", "SEED"),
        ("=模型^一", "模型, 一"),
        ("PHANTOM^A=模型^一", "PHANTOM, A · 模型, 一"),
        ("^^", "No name"),
    ],
)
def test_names_read_as_people_write_them(stored, shown):
    assert person_name(stored) == shown


def test_who_saw_which_patient_is_audited(site):
    add_report(site, add_study(site))
    site.client().get("/studies")
    site.client().get("/studies/1")
    site.api("admin").get("/api/v1/reports/1/series/0/axial/3.png")
    with site.database.session() as session:
        events = session.scalars(select(AuditEvent).where(AuditEvent.action.like("study.%")))
        assert [(e.actor, e.action, e.subject or e.detail) for e in events] == [
            ("clinician", "study.list", "studies 1"),
            ("clinician", "study.view", "2.25.1"),
            ("admin", "study.view", "2.25.1"),
        ]


def test_marks_outlive_a_purge(site):
    add_report(site, add_study(site, purged_at=utc_now()))
    api, report = site.api(), "/api/v1/reports/1"
    before = pixels(api.get(f"{report}/series/0/coronal/49.png"))
    shutil.rmtree(image_folder(site.settings.data_dir, "2.25.1"))

    assert api.get(f"{report}/series/0/coronal/49.png").status_code == 404
    assert np.array_equal(pixels(api.get(f"{report}/marks/1/coronal/49.png")), before)
    assert pixels(api.get(f"{report}/marks/1/lumen.png?yaw=20")).any()
    assert "Lesion 2" in api.get(f"{report}/report.html").text
    assert not api.get(f"{report}/layout").json["preparing"]


def test_two_positions_in_one_series_each_show_their_own_images(site):
    add_report(site, add_study(site), series_uid="2.25.1.1")
    supine, prone = (site.api().get(f"/api/v1/reports/1/series/{n}/axial/30.png") for n in (0, 1))
    assert not np.array_equal(pixels(supine), pixels(prone))


@pytest.mark.parametrize(
    "path",
    [
        "series/2/axial/0.png",
        "series/0/axial/60.png",
        "series/0/oblique/0.png",
        "marks/4/lumen.png",
    ],
)
def test_a_picture_that_does_not_exist_is_not_found(site, path):
    add_report(site, add_study(site))
    assert site.api().get(f"/api/v1/reports/1/{path}").status_code == 404


def test_a_draft_is_shown_to_nobody(site):
    add_report(site, add_study(site))
    with site.database.session() as session:
        session.get(Report, 1).issued_at = None
    assert site.api().get("/api/v1/reports/1/layout").status_code == 404
    assert site.api().get("/api/v1/studies/1").json["report"] is None


def test_a_reader_releases_resends_reanalyses_and_withdraws(tmp_path):
    with Site(tmp_path, destinations=[PACS | {"hold": True}]) as site:
        add_report(site, add_study(site))
        sent = {"kind": "colon_cad", "sop_instance_uid": "2.25.77", "series_uid": "2.25.78"}
        with site.database.session() as session:
            session.get(Report, 1).objects = [sent]
            session.add(Delivery(report_id=1, destination="pacs", state="held"))
        client = site.client()

        def act(action, **fields):
            return client.post(f"/studies/1/{action}", data=fields, follow_redirects=True).text

        assert "Release reports" in client.get("/studies/1").text
        assert "The reports are held" in act("resend")
        assert "The report has changed" in act("release", report_id=7)
        assert "were released" in act("release", report_id=1)
        with site.database.session() as session:
            session.get(Delivery, 1).outcomes = {"2.25.77": "sent"}
        assert "being sent again" in act("resend")
        assert "Below is the earlier report" in act("reanalyze")

        page = act("withdraw", reason="wrong patient")
        assert "2.25.77" in page
        assert "Lesion 1" not in page
        assert client.get("/api/v1/studies/1").json["sent"][0]["sop_instance_uid"] == "2.25.77"
        assert client.get("/api/v1/reports/1/marks/1/lumen.png").status_code == 410

        client.post("/studies/fetch", data={"accession_number": " A<1> "})
        assert "Fetch of <bdi>A&lt;1&gt;</bdi> from pacs" in client.get("/studies").text
        assert client.post("/api/v1/fetches", json={"accession_number": "*"}).status_code == 422


def test_a_conflict_needs_a_choice(site):
    add_study(site, state="held")
    url = "/api/v1/studies/1/resolve_conflict"
    assert "first" in site.api().post(url).json["error"]["message"]
    assert site.api().post(url, json={"keep": "first"}).json["state"] == "receiving"
    with site.database.session() as session:
        assert session.get(Study, 1).due_at
