from sidelight.phantom import implant
from sidelight_training.colon.realism import check_realism
from tests.support.phantoms import straight_colon


def test_the_check_catches_implants_without_the_scans_noise(monkeypatch):
    scans = [(straight_colon(), ())]
    honest = check_realism(scans, range(2), count=35)
    borrow_noise = implant.borrow_noise
    monkeypatch.setattr(implant, "borrow_noise", lambda *given: 0.3 * borrow_noise(*given))
    smooth = check_realism(scans, range(2), count=35)
    assert honest.pairs >= 10
    assert smooth.auroc > max(0.85, honest.auroc + 0.15)
