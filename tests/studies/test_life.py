"""A study from its first image to its purge, with the clock in the test's hands."""

import pytest
from pydicom import dcmread, uid

from sidelight.errors import TemporaryError, UnusableInputError
from sidelight.storage import audit
from sidelight.storage.files import report_folder
from sidelight.studies import actions
from tests.support.stepped import SteppedService
from tests.support.tiny_studies import encoded, tiny_image, tiny_study

OTHER_PATIENT = {"PatientID": "TINY-2", "PatientName": "PHANTOM^OTHER"}


@pytest.fixture
def service(tmp_path, monkeypatch):
    return SteppedService(tmp_path, monkeypatch)


@pytest.fixture
def reported(service):
    service.receive(tiny_study())
    assert service.wait(10).state == "analyzed"
    return service


def issued(study):
    return [report for report in study.reports if report.issued_at]


def other_pixels():
    return tiny_image("2.25.1", 1, 0, PixelData=b"\x07\x00" * 256)


def test_analysis_runs_during_the_quiet_period_and_is_issued_at_its_end(service):
    service.receive(tiny_study())
    study = service.wait(9.9)
    assert (service.calls, study.state, study.current_report) == (["analyze"], "receiving", None)
    study = service.wait(0.1)
    assert (study.state, study.mark_count, study.largest_mm) == ("analyzed", 1, 9.0)
    assert service.calls == ["analyze", "keep_volumes"]


def test_every_instance_restarts_the_quiet_period_and_stale_drafts_go(service):
    images = tiny_study()
    for image in [*images, images[0]]:
        service.receive([image])
        assert service.wait(9).current_report is None
    study = service.wait(1)
    assert [report.instance_count for report in study.reports] == [6]
    assert len(list((service.settings.data_dir / "reports").glob("*/*/*"))) == 1


def test_a_finished_series_is_read_while_the_next_arrives(service):
    for image in tiny_study(count=40):
        service.receive([image])
        service.wait(0.1)
    assert service.calls == ["read_ahead"]
    assert (service.settings.data_dir / "read-ahead-40").exists()


def test_one_position_waits_for_the_other_and_then_gives_up(service):
    service.receive(tiny_study(series=(1,)))
    assert service.wait(599).state == "waiting"
    assert service.wait(1).state == "partial"
    assert service.calls.count("analyze") == 1


def test_the_second_position_ends_the_wait(service):
    service.receive(tiny_study(series=(1,)))
    service.wait(300)
    service.receive(tiny_study(series=(2,)))
    study = service.wait(10)
    assert [report.status for report in study.reports] == ["analyzed"]


def test_neither_an_upload_nor_a_declined_study_waits_for_a_partner(service):
    service.receive(tiny_study(series=(1,)))
    actions.mark_complete(service.database, ["2.25.1"])
    assert service.wait().state == "partial"
    service.receive(tiny_study("2.25.2", series=(1,), StudyDescription="chest"))
    service.wait(10)
    declined = service.study("2.25.2")
    assert (declined.state, declined.mark_count, declined.delivery) == ("declined", None, None)


def test_late_images_give_a_report_that_names_its_predecessor(reported):
    reported.receive([tiny_image("2.25.1", 1, 50)])
    first, second = issued(reported.wait(10))
    written = dcmread(report_folder(reported.settings.data_dir, second) / "colon_cad.dcm")
    assert written.ImageComments.split() == [item["sop_instance_uid"] for item in first.objects]
    assert second.instance_count == 7


@pytest.mark.parametrize("syntax", [None, uid.ImplicitVRLittleEndian, uid.RLELossless])
def test_the_same_images_again_in_any_encoding_cause_no_second_report(reported, syntax):
    images = tiny_study()
    for image in images:
        if syntax == uid.RLELossless:
            image.compress(syntax, encoding_plugin="pydicom", generate_instance_uid=False)
        elif syntax:
            image.file_meta.TransferSyntaxUID = syntax
    reported.receive(images)
    study = reported.wait(700)
    assert (study.state, len(study.reports), study.instance_count) == ("analyzed", 1, 6)
    assert len(reported.images_on_disk()) == 6


def test_an_intact_copy_repairs_a_truncated_image(service):
    first, *rest = map(encoded, tiny_study())
    service.receive([first[:-100], *rest])
    service.wait(10)
    service.receive([first])
    assert len(issued(service.wait(10))) == 2
    assert {path.read_bytes() for path in service.images_on_disk()} == {first, *rest}


def test_our_own_reports_and_other_objects_reopen_nothing(reported):
    study = reported.study()
    ours = report_folder(reported.settings.data_dir, study.current_report).glob("*.dcm")
    strangers = [path.read_bytes() for path in ours]
    strangers.append(tiny_image("2.25.1", 3, 0, SOPClassUID=uid.MRImageStorage))
    assert reported.receive(strangers) == ["ignored"] * 4
    assert reported.study().state == "analyzed"
    assert len(reported.wait(700).reports) == 1


@pytest.mark.parametrize(
    ("intruder", "words"),
    [
        (other_pixels(), "other content"),
        (tiny_image("2.25.1", 1, 0, ImagePositionPatient=[0, 0, 77]), "other content"),
        (tiny_image("2.25.1", 1, 9, **OTHER_PATIENT), "two patients"),
        (tiny_image("2.25.1", 1, 9, PatientName="PHANTOM^OTHER"), "two patients"),
    ],
)
def test_conflicts_are_held_until_a_person_chooses(service, intruder, words):
    service.receive([*tiny_study(), intruder, tiny_image("2.25.1", 2, 9)])
    study = service.wait(days=29)
    assert (study.state, study.reports, study.purged_at) == ("held", [], None)
    assert words in study.message
    assert actions.available_actions(study) == {"resolve_conflict", "withdraw"}
    service.act(actions.resolve_conflict, "first")
    assert service.wait().current_report.instance_count == 7
    assert encoded(intruder) not in {path.read_bytes() for path in service.images_on_disk()}


def test_letter_case_and_empty_name_parts_make_no_second_patient(service):
    service.receive([*tiny_study(), tiny_image("2.25.1", 1, 9, PatientName="Phantom^Tiny^^")])
    assert service.wait(10).state == "analyzed"


def test_keeping_the_latest_content_replaces_only_its_twin(reported):
    reported.receive([other_pixels()])
    reported.wait(10)
    reported.act(actions.resolve_conflict, "latest")
    assert len(issued(reported.wait())) == 2
    images = {path.read_bytes() for path in reported.images_on_disk()}
    assert images == set(map(encoded, [other_pixels(), *tiny_study()[1:]]))


def test_a_corrected_patient_takes_over_a_withdrawn_study_without_merging(reported):
    reported.act(actions.withdraw)
    reported.receive([*tiny_study(), tiny_image("2.25.1", 1, 9)])
    assert reported.wait(700).state == "withdrawn"
    reported.receive(tiny_study(**OTHER_PATIENT))
    reported.act(actions.resolve_conflict, "latest")
    study = reported.wait(10)
    assert (study.state, study.patient_id, study.instance_count) == ("analyzed", "TINY-2", 6)
    assert [bool(report.withdrawn_at) for report in study.reports] == [True, False]
    patients = {dcmread(p).PatientID for p in reported.images_on_disk()}
    assert patients == {"TINY-2"}
    with reported.database.session() as session:
        (event,) = session.scalars(audit.matching(subject="TINY-1"))
    assert event.detail == "study 2.25.1 passed to the patient TINY-2"


def test_analysing_again_waits_for_nothing(reported):
    reported.act(actions.reanalyze)
    assert len(issued(reported.wait())) == 2


def test_a_purge_takes_the_images_and_leaves_the_report(reported):
    assert reported.wait(days=29).purged_at is None
    study = reported.wait(days=1)
    assert (study.state, reported.images_on_disk()) == ("analyzed", [])
    assert len(list(report_folder(reported.settings.data_dir, study.current_report).iterdir())) == 3
    with pytest.raises(UnusableInputError, match="purged"):
        reported.act(actions.reanalyze)


def test_images_after_a_purge_replace_the_report_only_once_all_are_back(reported):
    reported.wait(days=30)
    reported.receive([tiny_image("2.25.1", 1, 50), *tiny_study()[:4]])
    study = reported.wait(700)
    assert (study.state, len(study.reports)) == ("analyzed", 1)
    assert "send or fetch the whole study" in study.message
    reported.receive(tiny_study())
    study = reported.wait(10)
    assert (study.current_report.instance_count, study.purged_at) == (7, None)


def test_a_purged_study_sent_again_gets_no_second_report_and_is_purged_again(reported):
    reported.wait(days=30)
    assert set(reported.receive(tiny_study())) == {"duplicate"}
    study = reported.wait(10)
    assert (len(study.reports), study.purged_at, len(reported.images_on_disk())) == (1, None, 6)
    reported.wait(days=30)
    assert reported.images_on_disk() == []


def failing(error):
    def fail(**_):
        raise error

    return fail


def test_images_after_a_purge_replace_no_report_that_a_failure_followed(reported):
    reported.analyst.analyze = failing(UnusableInputError("crashed", "It crashed."))
    reported.act(actions.reanalyze)
    reported.wait(days=30)
    del reported.analyst.analyze
    reported.receive([tiny_image("2.25.1", 1, 50)])
    assert [report.status for report in reported.wait(700).reports] == ["analyzed", "failed"]


def test_a_study_that_keeps_failing_gets_a_failure_report_and_no_count_of_marks(service):
    service.analyst.analyze = failing(UnusableInputError("crashed", "It crashed."))
    service.receive(tiny_study())
    study = service.wait(10)
    assert service.calls == ["analyze"] * 3 + ["write_failure"]
    assert (study.state, study.mark_count) == ("failed", None)
    assert study.message == "The analysis failed 3 times. It crashed."


def test_a_failure_shows_even_when_no_failure_report_can_be_written(service):
    crash = failing(UnusableInputError("crashed", "It crashed."))
    service.analyst.analyze = service.analyst.write_failure = crash
    service.receive(tiny_study())
    study = service.wait(10)
    assert (study.state, study.reports) == ("failed", [])
    assert "not a negative result" in study.message


def test_a_full_disk_postpones_a_study_and_never_fails_it(service):
    service.analyst.analyze = failing(TemporaryError("disk_full", "The disk is full."))
    service.receive(tiny_study())
    assert {service.wait(30).state for _ in range(6)} <= {"receiving", "analyzing"}
    assert service.study().message == "The disk is full."
    del service.analyst.analyze
    assert service.wait(30).state == "analyzed"


def test_a_held_study_is_never_purged(reported):
    reported.receive([tiny_image("2.25.1", 1, 9, **OTHER_PATIENT)])
    assert reported.wait(days=999).purged_at is None
    assert len(reported.images_on_disk()) == 7
