import csv
import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from sqlalchemy import select

from sidelight.storage.audit import AuditEvent
from sidelight.storage.verdicts import Acceptance, acceptance_by_model
from tests.support.postgres import running_postgres
from tests.support.review import HIGH, LOW, add_report, add_study, tube
from tests.support.web import Site

MISSED = {"series_index": 1, "center_lps_mm": HIGH, "diameter_mm": 8}


class Reader:
    def __init__(self, site, report_id, role="clinician"):
        self.client, self.url = site.api(role), f"/api/v1/reports/{report_id}"

    def judge(self, key, decision="accepted", **more):
        return self.client.put(f"{self.url}/verdicts/{key}", json={"decision": decision, **more})

    def add(self, **changes):
        return self.client.post(f"{self.url}/polyps", json=MISSED | changes)

    def sign_off(self, **body):
        return self.client.put(f"{self.url}/sign-off", json=body)

    def sheet(self):
        return self.client.get(f"{self.url}/verdicts").json

    def decisions(self):
        return {
            entry["key"]: entry["verdicts"][0]["decision"] if entry["verdicts"] else None
            for entry in self.sheet()["entries"]
        }


@pytest.fixture
def reader(site):
    return Reader(site, add_report(site, add_study(site)))


def exported(site):
    return list(csv.DictReader(io.StringIO(site.api("engineer").get("/api/v1/verdicts.csv").text)))


def acceptance(site):
    with site.database.session() as session:
        return acceptance_by_model(session)


def test_a_verdict_carries_its_user_time_and_source_and_is_audited(site, reader):
    [verdict] = reader.judge("mark-3", "rejected", reason="fold").json["entries"][2]["verdicts"]

    assert verdict.pop("time").endswith("Z")
    assert verdict == {
        "decision": "rejected", "reason": "fold", "source": "reader", "user": "clinician"
    }  # fmt: skip
    with site.database.session() as session:
        event = session.scalars(select(AuditEvent).filter_by(action="verdict.give")).one()
    assert (event.actor, event.subject) == ("clinician", "2.25.1")


@pytest.mark.parametrize(
    ("key", "body", "cause"),
    [
        ("mark-1", {"decision": "rejected"}, "takes a reason"),
        ("mark-1", {"decision": "accepted", "reason": "fold"}, "takes a reason"),
        ("mark-1", {"decision": "maybe"}, "decision"),
        ("mark-1", {"decision": "accepted", "source": "hearsay"}, "source"),
        ("mark-9", {"decision": "accepted"}, "no such mark"),
    ],
)
def test_a_bad_verdict_is_refused_with_its_cause(reader, key, body, cause):
    answer = reader.judge(key, **body)
    assert answer.status_code == 422
    assert cause in answer.json["error"]["message"]
    assert set(reader.decisions().values()) == {None}


def test_stronger_evidence_counts_and_a_user_takes_back_only_their_own(site, reader):
    reader.judge("mark-1", "rejected", reason="stool", source="histology")
    reader.judge("mark-1", "unsure")
    reader.judge("mark-1", "accepted")
    assert reader.decisions()["mark-1"] == "rejected"
    assert acceptance(site) == {"v1": Acceptance(accepted=1)}

    url, body = f"{reader.url}/verdicts/mark-1", {"source": "histology"}
    assert site.api("admin").delete(url, json=body).status_code == 422
    assert reader.client.delete(url, json=body).status_code == 200
    assert reader.decisions()["mark-1"] == "accepted"


def test_verdicts_follow_the_place_when_a_new_model_renumbers_the_marks(site, reader):
    reader.judge("mark-1")
    reader.judge("mark-2", "unsure")
    reader.judge("mark-3", "rejected", reason="fold")
    reader.add()
    marks = [(1, 0, (1, 17, -109)), (1, 1, HIGH), (2, 0, (0, 17, -160)), (3, 0, (0, 16, -171))]

    again = Reader(site, add_report(site, 1, marks=marks, model_version="v2"))

    assert again.decisions() == {
        "mark-1": "rejected",
        "mark-2": "accepted",  # The polyp that was added by hand.
        "mark-3": None,  # 10 mm from a judged mark.
        "mark-4": "accepted",
        "site-2": "unsure",  # No longer marked.
    }
    again.judge("mark-1")
    assert acceptance(site) == {"v1": Acceptance(1, 1, 1), "v2": Acceptance(accepted=1)}


def test_a_page_of_a_replaced_report_saves_nothing(site, reader):
    again = Reader(site, add_report(site, 1, marks=[(1, 0, HIGH)]))
    assert reader.judge("mark-1").json["error"]["code"] == "stale_report"
    assert again.decisions() == {"mark-1": None}


def test_verdicts_survive_late_images_but_never_pass_to_other_pixels(site, reader):
    reader.judge("mark-1")
    longer = Reader(site, add_report(site, 1, seed=1, images=70))
    assert longer.decisions()["mark-1"] == "accepted"

    other = Reader(site, add_report(site, 1, seed=2))
    assert other.decisions()["mark-1"] is None
    assert "kept, and not shown: 1" in site.client().get("/studies/1").text
    assert exported(site) == []


def test_a_verdict_stays_in_its_position_when_one_series_holds_both(site):
    one_series = {"series_uid": "2.25.1.1", "prone_images": 70}
    reader = Reader(site, add_report(site, add_study(site), **one_series))
    reader.judge("mark-1")
    assert reader.decisions() == {"mark-1": "accepted", "mark-2": None, "mark-3": None}
    assert [row["position"] for row in exported(site)] == ["supine"]

    longer = Reader(site, add_report(site, 1, seed=1, images=65, **one_series))
    assert set(longer.decisions().values()) == {None}


def test_readers_who_judge_at_once_share_one_site(site):
    judge_at_once(site)


def test_the_same_holds_on_postgresql(tmp_path):
    with running_postgres() as server, Site(tmp_path, database_url=server.new_database()) as site:
        judge_at_once(site)
        assert len(exported(site)) == 1
        assert acceptance(site) == {"v1": Acceptance(accepted=2)}
        assert "Started" in site.client().get("/studies/progress?id=1").text


def judge_at_once(site):
    reader = Reader(site, add_report(site, add_study(site)))
    readers = [Reader(site, 1, role) for role in ("clinician", "admin") * 3]
    with ThreadPoolExecutor(6) as pool:
        assert {a.status_code for a in pool.map(lambda r: r.judge("mark-1"), readers)} == {200}
    assert [len(entry["verdicts"]) for entry in reader.sheet()["entries"]] == [2, 0, 0]


def test_an_added_polyp_joins_its_lesion_and_can_be_taken_back(reader):
    answer = reader.add(same_as="mark-3").json
    assert {e["key"]: e["lesion"] for e in answer["entries"]}[answer["added"]] == 2
    reader.client.delete(f"{reader.url}/verdicts/{answer['added']}")
    assert list(reader.decisions()) == ["mark-1", "mark-2", "mark-3"]


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"center_lps_mm": LOW}, "already_marked"),
        ({"center_lps_mm": (0, 0, 500)}, "outside_scan"),
        ({"series_index": 2}, "outside_scan"),
        ({"same_as": "mark-1"}, "bad_partner"),
        ({"diameter_mm": 0}, "bad_request"),
    ],
)
def test_an_impossible_polyp_is_refused(reader, changes, code):
    assert reader.add(**changes).json["error"]["code"] == code


def test_only_a_signed_off_scan_is_exported_as_complete(site, reader):
    add_report(site, add_study(site, "2.25.2", patient_id="UNREAD"), marks=[], seed=5)
    assert exported(site) == []
    reader.judge("mark-1")
    assert [(row["verdict"], row["complete"]) for row in exported(site)] == [("polyp", "False")]
    assert reader.sign_off().json["error"]["message"].endswith("lesion 1, 2.")

    reader.judge("mark-2")
    reader.judge("mark-3", "rejected", reason="valve")
    assert reader.sign_off().json["sign_off"]["user"] == "clinician"
    rows = exported(site)
    assert [(r["position"], r["lesion"], r["verdict"], r["reason"]) for r in rows] == [
        ("supine", "1", "polyp", ""),
        ("supine", "2", "not_polyp", "valve"),
        ("prone", "1", "polyp", ""),
    ]
    assert {row["complete"] for row in rows} == {"True"}
    assert rows[0]["series"] == tube().fingerprint

    add_report(site, 1, marks=[(1, 0, LOW), (2, 0, (0, 17, -140))])  # A mark that nobody saw.
    assert {r["position"]: r["complete"] for r in exported(site)} == {
        "supine": "False",
        "prone": "True",
    }


def test_the_worklist_says_how_far_the_newest_report_was_read(site):
    def reading():
        return site.api().get("/api/v1/studies").json["studies"][0]["reading"]

    reader = Reader(site, add_report(site, add_study(site), marks=[(1, 0, LOW)]))
    assert reading() is None
    reader.judge("mark-1")
    assert reading() == "started"
    reader.sign_off()
    refusal = reader.client.delete(f"{reader.url}/verdicts/mark-1")
    assert refusal.json["error"]["code"] == "signed_off"
    assert (reading(), reader.decisions()) == ("signed_off", {"mark-1": "accepted"})
    assert reader.client.delete(f"{reader.url}/sign-off").json["sign_off"] is None
    assert reading() == "started"
    add_report(site, 1)
    assert reading() == "earlier"


def test_labels_that_rest_on_a_reader_keep_the_whole_patient_out_of_test_sets(site):
    first = Reader(site, add_report(site, add_study(site), marks=[(1, 0, LOW)]))
    first.judge("mark-1", source="histology")
    assert {row["training_only"] for row in exported(site)} == {
        "True"
    }  # Only the mark was checked.

    first.sign_off(source="colonoscopy")
    rows = exported(site)
    assert [(r["verdict"], r["training_only"]) for r in rows] == [
        ("polyp", "False"),
        ("none", "False"),
    ]

    Reader(site, add_report(site, add_study(site, "2.25.2"), seed=5)).judge("mark-1")
    assert {(r["patient"], r["training_only"]) for r in exported(site)} == {
        (rows[0]["patient"], "True")
    }


def test_the_export_names_nobody_and_its_pseudonyms_belong_to_the_installation(
    site, reader, tmp_path
):
    reader.judge("mark-1")
    [row] = exported(site)
    for identity in ("PHANTOM", "SIM-1", "ACC-7", "2.25", "2026-", "1960-", "clinician"):
        assert identity not in ",".join(row.values())
    with Site(site.settings.data_dir) as restarted:
        assert exported(restarted) == [row]
    with Site(tmp_path / "elsewhere") as other:
        Reader(other, add_report(other, add_study(other))).judge("mark-1")
        assert exported(other)[0]["patient"] != row["patient"]


def test_a_withdrawn_study_leaves_the_export_and_the_figures(site, reader):
    reader.judge("mark-1")
    reader.client.post("/api/v1/studies/1/withdraw", json={"reason": "wrong patient"})
    assert (exported(site), acceptance(site)) == ([], {})
    assert reader.judge("mark-2").status_code == 410


def test_a_failed_second_analysis_loses_no_verdict(site, reader):
    reader.judge("mark-1")
    failed = Reader(site, add_report(site, 1, "failed"))
    assert failed.sign_off().json["error"]["code"] == "not_examined"
    assert [row["verdict"] for row in exported(site)] == ["polyp"]


def test_a_signed_off_scan_that_is_no_longer_examined_is_no_negative(site):
    reader = Reader(site, add_report(site, add_study(site), marks=[(1, 1, LOW)]))
    reader.judge("mark-1")
    reader.sign_off()
    add_report(site, 1, "partial", marks=[], prone_status="failed")
    assert [(row["position"], row["verdict"]) for row in exported(site)] == [("supine", "none")]


def test_a_polyp_that_was_taken_back_keeps_no_verdict_from_a_new_mark(site, reader):
    reader.client.delete(f"{reader.url}/verdicts/{reader.add().json['added']}")
    reader.add(center_lps_mm=(1, 17, -110))
    again = Reader(site, add_report(site, 1, marks=[(1, 1, HIGH)]))
    assert again.decisions() == {"mark-1": "accepted"}


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("{")])
def test_a_damaged_report_is_named_and_its_study_can_be_analysed_again(site, reader, damage):
    reader.judge("mark-1")
    damage(next(site.settings.data_dir.rglob("findings.json")))
    page = site.client().get("/studies/1").text
    assert "missing or damaged" in page and "Analyse again" in page
    assert "Not examined yet" not in page
    for path in ("verdicts.csv", "reports/1/report.html"):
        assert "study 1 are missing" in reader.client.get(f"/api/v1/{path}").text
    add_report(site, 1)
    assert [row["verdict"] for row in exported(site)] == ["polyp"]
