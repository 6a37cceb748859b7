"""Reports on their way to real sockets, with the clock in the test's hands."""

from datetime import timedelta

import pytest
from pydicom import uid

from sidelight.errors import UnusableInputError
from sidelight.studies import actions
from sidelight.studies.delivery import retry_wait
from sidelight.studies.metrics import render_metrics
from tests.support.stand_in_pacs import StandInPacs
from tests.support.stepped import SteppedService
from tests.support.tiny_studies import tiny_image, tiny_study


@pytest.fixture
def sending_to(tmp_path, monkeypatch):
    def report_a_study(*destinations):
        service = SteppedService(tmp_path, monkeypatch, destinations=destinations)
        service.receive(tiny_study())
        service.wait(10)
        return service

    return report_a_study


def uids(pacs):
    return [dataset.SOPInstanceUID for dataset in pacs.received]


def report_uids(service):
    return [item["sop_instance_uid"] for item in service.study().current_report.objects]


def test_a_pacs_that_is_down_for_days_holds_up_no_other_and_gets_the_same_uids(sending_to):
    down = StandInPacs("down")
    with StandInPacs("up") as up:
        service = sending_to(down.destination, up.destination)
    assert uids(up) == report_uids(service)
    study = service.wait(days=6)
    assert study.delivery == "retrying"
    assert "can't be reached" in study.current_report.deliveries[0].message
    metrics = render_metrics(service.settings, service.database).decode()
    assert 'sidelight_deliveries{destination="down",state="retrying"} 1.0' in metrics
    assert 'sidelight_studies{state="analyzed"} 1.0' in metrics
    with down:
        assert service.wait(300).delivery == "delivered"
    assert uids(down) == uids(up)


def test_the_waits_grow_to_five_minutes():
    waits = [retry_wait(timedelta(seconds=s)).total_seconds() for s in (0, 60, 600, 86400)]
    assert waits == [2, 15, 150, 300]


def test_a_delivery_that_never_succeeds_fails_visibly_and_can_be_resent(sending_to):
    pacs = StandInPacs()
    service = sending_to(pacs.destination)
    assert service.wait(days=7).delivery == "failed"
    with pacs:
        service.act(actions.resend)
        assert service.wait().delivery == "delivered"
    assert uids(pacs) == report_uids(service)


def test_images_stay_while_a_delivery_is_pending(sending_to):
    service = sending_to(StandInPacs().destination | {"retry_days": 90})
    assert service.wait(days=60).purged_at is None


def test_a_refused_class_is_shown_and_the_rest_is_sent(sending_to):
    with StandInPacs(refused_classes=[uid.ColonCADSRStorage]) as pacs:
        study = sending_to(pacs.destination).study()
    assert (study.delivery, len(pacs.received)) == ("partly_refused", 2)
    assert "the Colon CAD SR" in study.current_report.deliveries[0].message


def test_a_pacs_that_refuses_every_class_is_a_failure(sending_to):
    with StandInPacs(refused_classes=[uid.ColonCADSRStorage]) as pacs:
        assert (
            sending_to(pacs.destination | {"objects": ["colon_cad"]}).study().delivery == "failed"
        )


def test_only_what_met_a_full_pacs_is_sent_again(sending_to):
    with StandInPacs() as pacs:
        pacs.answer = lambda dataset: 0xA700 * (dataset.SOPClassUID == uid.ColonCADSRStorage)
        service = sending_to(pacs.destination)
        assert (service.study().delivery, len(pacs.received)) == ("retrying", 2)
        pacs.answer = lambda dataset: 0
        assert service.wait(2).delivery == "delivered"
    assert sorted(uids(pacs)) == sorted(report_uids(service))


def test_a_held_destination_gets_its_chosen_objects_only_on_release(sending_to):
    with StandInPacs("held") as held, StandInPacs("open") as other:
        chosen = held.destination | {"hold": True, "objects": ["key_image"]}
        service = sending_to(chosen, other.destination)
        service.act(actions.resend)
        assert (service.wait(days=40).delivery, held.received) == ("held", [])
        assert uids(other) == 2 * report_uids(service)
        service.act(actions.release)
        assert service.wait().delivery == "delivered"
    assert [dataset.SOPClassUID for dataset in held.received] == [uid.SecondaryCaptureImageStorage]
    with pytest.raises(UnusableInputError, match="No report of this study is held"):
        service.act(actions.release)


def test_a_newer_report_replaces_one_that_has_not_left(sending_to):
    pacs = StandInPacs()
    service = sending_to(pacs.destination)
    service.receive([tiny_image("2.25.1", 1, 50)])
    service.wait(10)
    with pacs:
        service.wait(300)
    assert [dataset.InstanceNumber for dataset in pacs.received] == [7, 7, 7]


def test_a_withdrawal_stops_a_delivery_midway_and_lists_what_left(sending_to):
    pacs = StandInPacs()
    service = sending_to(pacs.destination)
    listed = []

    def withdraw_at_the_second(dataset):
        if pacs.received:
            listed.extend(service.act(actions.withdraw))
        return 0

    pacs.answer = withdraw_at_the_second
    with pacs:
        study = service.wait(300)
        service.wait(days=1)
    assert [(sent.sop_instance_uid, sent.confirmed) for sent in listed] == list(
        zip(uids(pacs), (True, False), strict=True)
    )
    assert (study.state, study.mark_count, study.current_report) == ("withdrawn", None, None)
    assert actions.available_actions(study) == set()
