"""A frozen bundle on disk: model.onnx, card.json and report.html, held together by checksums."""

import hashlib
import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sidelight.disk import replace_file
from sidelight.errors import UnusableInputError
from sidelight.inference.card import FORMAT_VERSION, Card

GRAPH_FILE = "model.onnx"
CARD_FILE = "card.json"
REPORT_FILE = "report.html"
MAX_BYTES = {GRAPH_FILE: 512 << 20, CARD_FILE: 16 << 20, REPORT_FILE: 64 << 20}


def write_bundle(
    folder: Path, onnx_bytes: bytes, card: Card, report_html: str | None = None
) -> Card:
    """Write a bundle, and return its card with the checksums set."""
    folder.mkdir(parents=True, exist_ok=True)
    files = {GRAPH_FILE: onnx_bytes}
    if report_html is not None:
        files[REPORT_FILE] = report_html.encode()
    content = json.loads(card.model_dump_json())
    content["checksums"] = {name: _sha256(data) for name, data in files.items()}
    content["checksums"][CARD_FILE] = _card_checksum(content)
    written = Card.model_validate(content)
    files[CARD_FILE] = (json.dumps(content, indent=2, ensure_ascii=False) + "\n").encode()
    for name, data in files.items():
        replace_file(folder / name, data)
    return written


def update_card(folder: Path, card: Card, report_html: str | None = None) -> Card:
    """Change a bundle's card, and its report if one is given. The graph stays frozen."""
    frozen = read_card(folder)
    if report_html is None and REPORT_FILE in frozen.checksums:
        report_html = read_file(folder, REPORT_FILE, frozen).decode()
    return write_bundle(folder, read_file(folder, GRAPH_FILE, frozen), card, report_html)


def read_card(folder: Path) -> Card:
    try:
        content = json.loads(_read_bytes(folder, CARD_FILE))
        if content["format_version"] > FORMAT_VERSION:
            raise UnusableInputError(
                "bundle_too_new", f"The bundle in {folder} needs a newer release of Sidelight."
            )
        card = Card.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise damaged(folder, f"{CARD_FILE} is not valid at '{place}' ({first['msg']})") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise damaged(folder, f"{CARD_FILE} is not a model card") from error
    if card.checksums.get(CARD_FILE) != _card_checksum(content):
        raise damaged(folder, f"{CARD_FILE} was changed after it was written")
    return card


def read_file(folder: Path, name: str, card: Card) -> bytes:
    """The graph or the report, checked against the card."""
    data = _read_bytes(folder, name)
    if (name == GRAPH_FILE or name in card.checksums) and card.checksums.get(name) != _sha256(data):
        raise damaged(folder, f"{name} does not match the checksum in {CARD_FILE}")
    return data


def has_report(folder: Path, card: Card) -> bool:
    return REPORT_FILE in card.checksums or (folder / REPORT_FILE).is_file()


def damaged(folder: Path, cause: str) -> UnusableInputError:
    return UnusableInputError("bundle_damaged", f"The bundle in {folder} is damaged: {cause}.")


def _read_bytes(folder: Path, name: str) -> bytes:
    path = folder / name
    if not path.is_file():
        raise UnusableInputError("bundle_damaged", f"{folder} is no whole bundle: it lacks {name}.")
    if path.stat().st_size > MAX_BYTES[name]:
        raise damaged(folder, f"{name} is larger than the limit of {MAX_BYTES[name] >> 20} MB")
    return path.read_bytes()


def _card_checksum(content: dict[str, Any]) -> str:
    """Over the JSON as stored, so that fields added by later releases do not change it."""
    others = {name: value for name, value in content["checksums"].items() if name != CARD_FILE}
    return _sha256(json.dumps({**content, "checksums": others}, sort_keys=True).encode())


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
