import json

import pytest

from sidelight.errors import UnusableInputError
from sidelight.inference import registry
from sidelight.inference.bundle import read_card, update_card, write_bundle
from sidelight.inference.card import Figures, Verdict
from sidelight.inference.feature import Feature
from sidelight.inference.model import load_model
from tests.support.bundles import logistic_bundle, logistic_graph

CATALOGUE = {"a": Feature("First"), "b": Feature("Second", "mm")}


def install(tmp_path, version="1", **fields):
    registry.install(logistic_bundle(tmp_path / "made", version=version, **fields), tmp_path)
    return registry.bundle_folder("colon", version, tmp_path)


def edit_card(folder, **changes):
    path = folder / "card.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_card_gains_its_test_and_keeps_graph_and_report(tmp_path):
    card = read_card(logistic_bundle(tmp_path, lopo={"auroc": 0.9, "froc": [float("nan"), 1e-7]}))
    assert "test" not in json.loads((tmp_path / "card.json").read_text())
    update_card(tmp_path, card.model_copy(update={"test": Figures(auroc=0.8)}))
    tested = load_model(tmp_path).card
    assert (tested.test.auroc, tested.lopo.froc) == (0.8, [None, 1e-7])
    assert all(
        tested.checksums[name] == card.checksums[name] for name in ("model.onnx", "report.html")
    )


def test_a_card_may_be_reformatted(tmp_path):
    card = read_card(logistic_bundle(tmp_path, evidence="Größe"))
    edit_card(tmp_path)
    assert read_card(tmp_path) == card


DAMAGE = {
    "lacks model.onnx": lambda folder: (folder / "model.onnx").unlink(),
    "model.onnx does not match": lambda folder: (folder / "model.onnx").write_bytes(b"cut"),
    "report.html does not match": lambda folder: (folder / "report.html").write_text("better"),
    "not a model card": lambda folder: (folder / "card.json").write_text("[" * 100_000),
    "not valid at 'version'": lambda folder: edit_card(folder, version="../../elsewhere"),
    "changed after it was written": lambda folder: edit_card(folder, threshold=0.1),
    "newer release": lambda folder: edit_card(folder, format_version=2),
    "does not score": lambda folder: write_bundle(folder, logistic_graph([1]), read_card(folder)),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_bundle_is_neither_installed_nor_activated(tmp_path, cause):
    folder = install(tmp_path)
    DAMAGE[cause](folder)
    with pytest.raises(UnusableInputError, match=cause):
        registry.install(folder, tmp_path / "other site")
    with pytest.raises(UnusableInputError, match=cause):
        registry.activate("colon", "1", tmp_path, CATALOGUE)
    assert registry.active_version("colon", tmp_path) == registry.SHIPPED


@pytest.mark.parametrize(
    ("verdict", "catalogue", "cause"),
    [
        ("untested", CATALOGUE, "has not been opened"),
        ("rejected", CATALOGUE, "rejected"),
        ("accepted", {"a": Feature("First")}, "'b', which is not measured"),
        ("accepted", CATALOGUE | {"b": Feature("Second", "mm", 2)}, "changed meaning"),
        ("accepted", CATALOGUE | {"b": Feature("Second", "cm")}, "changed meaning"),
    ],
)
def test_an_unfit_bundle_is_not_activated(tmp_path, verdict, catalogue, cause):
    install(tmp_path, verdict=verdict)
    with pytest.raises(UnusableInputError, match=cause):
        registry.activate("colon", "1", tmp_path, catalogue)


def test_each_change_is_served_at_once(tmp_path):
    for version in "122":
        install(tmp_path, version, verdict="inconclusive")
        registry.activate("colon", version, tmp_path, CATALOGUE | {"a": Feature("Reworded")})
        assert registry.active_model("colon", tmp_path).card.version == version
    assert registry.active_model("colon", tmp_path) is registry.active_model("colon", tmp_path)
    registry.roll_back("colon", tmp_path, CATALOGUE)
    assert registry.active_model("colon", tmp_path).card.version == "1"


def test_an_installed_version_changes_only_by_being_tested(tmp_path):
    install(tmp_path, verdict="untested")
    with pytest.raises(UnusableInputError, match="already installed"):
        install(tmp_path, weights=[5, 5])
    assert read_card(install(tmp_path, verdict="rejected")).verdict is Verdict.REJECTED
    with pytest.raises(UnusableInputError, match="already installed"):
        install(tmp_path, verdict="accepted")
