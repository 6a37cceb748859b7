import json
import logging
from pathlib import Path

import pytest
import yaml

from sidelight.errors import UnusableInputError
from sidelight.logs import JsonFormatter
from sidelight.settings import Destination, Settings, load_settings

ROOT = Path(__file__).parents[1]


def load(tmp_path, text):
    (tmp_path / "site.toml").write_text(text)
    return load_settings(tmp_path / "site.toml")


def test_the_defaults_stay_on_loopback():
    settings = load_settings()
    assert (settings.dicom.host, settings.dicom.port) == ("127.0.0.1", 11112)
    assert (settings.web.host, settings.web.port) == ("127.0.0.1", 8080)
    assert settings.data_dir == Path.cwd() / "sidelight-data"


def test_variables_override_the_file_one_setting_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setenv("SIDELIGHT_DICOM__PORT", "104")
    monkeypatch.setenv("SIDELIGHT_DICOM__ALLOWED_CALLERS", "PACS, CT1")
    pacs = {"name": "pacs", "ae_title": "PACS", "host": "127.0.0.1", "port": 4242}
    monkeypatch.setenv("SIDELIGHT_DESTINATIONS", json.dumps([pacs]))
    settings = load(tmp_path, '\ufeffdata_dir = "here"\n[dicom]\nport = 1\nquiet_seconds = 2')
    assert (settings.dicom.port, settings.dicom.quiet_seconds) == (104, 2)
    assert [caller.ae_title for caller in settings.dicom.allowed_callers] == ["PACS", "CT1"]
    assert (settings.data_dir, settings.destination("pacs").port) == (tmp_path / "here", 4242)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[dicom]\nhost = "0.0.0.0"', "needs allowed_callers"),
        ('[dicom]\nhost = ""', "needs allowed_callers"),
        ('[web]\nhost = "0.0.0.0"', "trusted_proxies"),
        ("[dicom]\nquiet_second = 1", "dicom.quiet_second: there is no such setting"),
        ('datadir = "x"', "datadir: there is no such setting"),
        ("[dicom]\nquiet_seconds = nan", "dicom.quiet_seconds"),
        ('[dicom]\nae_title = "SEVENTEEN_LETTERS"', "1 to 16"),
        ('[dicom]\ntls_key = "a.key"', "together"),
        ('[[destinations]]\nname = "a"\nhost = "h"', "either ae_title, host and port, or url"),
        ('[[destinations]]\nname = "a"\nurl = "http://h"\ntls = true', "https"),
        ('database_url = "mysql://user:secret@host"', "postgresql://"),
        ("[dicom", "is not TOML"),
    ],
)
def test_wrong_or_unsafe_settings_are_refused_by_name(tmp_path, text, words):
    with pytest.raises(UnusableInputError, match=words) as refusal:
        load(tmp_path, text)
    assert "secret" not in refusal.value.message


def test_a_variable_with_one_underscore_is_not_silently_ignored(monkeypatch):
    monkeypatch.setenv("SIDELIGHT_DICOM_PORT", "104")
    with pytest.raises(UnusableInputError, match="SIDELIGHT_DICOM__PORT"):
        load_settings()


def test_the_commented_file_shows_the_real_defaults(tmp_path):
    text = (ROOT / "deploy/sidelight.toml").read_text()
    assert load(tmp_path, text) == Settings(data_dir="/var/lib/sidelight")


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text()
    sections = [type(getattr(Settings(), name)) for name in ("dicom", "web", "storage", "worker")]
    names = {name for model in (*sections, Destination) for name in model.model_fields}
    assert [name for name in sorted(names) if f"`{name}`" not in page] == []


def test_logs_are_json_and_leave_out_the_text_of_an_error():
    error = ValueError("PHANTOM^SEED7 is not a number")
    fields = {"msg": "failed", "study": 7, "exc_info": (ValueError, error, None)}
    line = JsonFormatter().format(logging.makeLogRecord(fields | {"levelname": "ERROR"}))
    assert (
        json.loads(line).items() >= {"event": "failed", "study": 7, "error": "ValueError"}.items()
    )
    assert "PHANTOM" not in line


def test_the_compose_file_gives_valid_settings(monkeypatch):
    compose = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())
    for name, value in compose["services"]["worker"]["environment"].items():
        monkeypatch.setenv(name, value)
    assert load_settings().destination("pacs").host in compose["services"]
