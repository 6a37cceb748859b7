import pytest
from click.testing import CliRunner

from sidelight.cli import main
from sidelight.inference.registry import active_model
from sidelight.storage.bundles import CATALOGUES
from tests.support.bundles import logistic_bundle


@pytest.fixture
def run(tmp_path):
    config = tmp_path / "settings.toml"
    config.write_text('data_dir = "data"')

    def run(*words, status=0):
        arguments = [words[0], "--config", config, *words[1:]]
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run


def test_install_activate_and_roll_back(run, tmp_path):
    def active():
        return active_model("colon", tmp_path / "data").card.version

    shipped = active()
    assert "active, shipped" in run("models")
    folder = logistic_bundle(
        tmp_path / "new", CATALOGUES["colon"], version="2", verdict="inconclusive"
    )
    run("models", "install", folder)
    assert active() == shipped
    assert "inconclusive" in run("models", "activate", "colon", "2")
    assert run("models", "list").splitlines()[2].split()[:4] == [
        "colon",
        "2",
        "active",
        "inconclusive",
    ]
    run("models", "activate", "colon", shipped)
    for version in ("2", shipped):
        run("models", "rollback", "colon")
        assert active() == version
    assert "none came before" in run("models", "rollback", "colon", status=1)
    assert not [path for path in (tmp_path / "data").rglob("*") if path.stat().st_mode & 0o077]
    actions = [line.split()[2] for line in run("audit", "--action", "model").splitlines()]
    assert actions == ["model.roll_back"] * 2 + ["model.activate"] * 2 + ["model.install"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"verdict": "rejected", "catalogue": CATALOGUES["colon"]}, "was rejected"),
        ({"name": "embolism"}, "runs only the models colon and prostate"),
        ({"name": "prostate", "catalogue": CATALOGUES["prostate"]}, "not calibrated"),
        ({}, "not measured by this release"),
    ],
)
def test_a_refused_bundle_changes_nothing_that_is_served(run, tmp_path, fields, cause):
    folder = logistic_bundle(tmp_path / "new", **fields)
    assert cause in run("models", "install", folder, "--activate", status=1)
    assert run("models").count("active, shipped") == 2
