"""The service's two models: what a bundle needs to serve, and changes with their audit records."""

from dataclasses import dataclass
from pathlib import Path

from sidelight.colon import catalogue as colon
from sidelight.errors import UnusableInputError
from sidelight.inference import registry
from sidelight.inference.bundle import GRAPH_FILE, read_card
from sidelight.inference.card import Card
from sidelight.prostate import catalogue as prostate
from sidelight.prostate.facts import facts_of
from sidelight.storage import audit
from sidelight.storage.database import Database

CATALOGUES = {"colon": colon.FEATURES, "prostate": prostate.FEATURES}


@dataclass(frozen=True)
class Installed:
    """`slot` is the bundle's version, or "shipped". `problem` says why it may not serve."""

    name: str
    slot: str
    active: bool
    folder: Path
    card: Card | None
    problem: str


def installed_bundles(name: str, data_dir: Path) -> list[Installed]:
    active = registry.active_version(name, data_dir)
    bundles = []
    for slot in dict.fromkeys([*registry.installed_versions(name, data_dir), active]):
        folder, card, problem = registry.bundle_folder(name, slot, data_dir), None, ""
        try:
            card = read_card(folder)
            _require_servable(name, folder)
        except UnusableInputError as error:
            problem = error.message
        bundles.append(Installed(name, slot, slot == active, folder, card, problem))
    return bundles


def install(database: Database, data_dir: Path, source: Path, actor: str) -> Card:
    name = read_card(source).name
    if name not in CATALOGUES:
        raise UnusableInputError(
            "model_unknown",
            f"This bundle is named '{name}', and the service runs only the models "
            f"{' and '.join(CATALOGUES)}. Train it on a table of their features.",
        )
    return _audited(database, "model.install", actor, registry.install(source, data_dir))


def activate(database: Database, data_dir: Path, name: str, version: str, actor: str) -> Card:
    shipped = installed_bundles(name, data_dir)[0]
    is_shipped = shipped.card is not None and shipped.card.version == version
    if is_shipped and version not in registry.installed_versions(name, data_dir):
        version = registry.SHIPPED
    _require_own_kind(name, registry.require_installed(name, version, data_dir))
    card = registry.activate(name, version, data_dir, CATALOGUES[name])
    return _audited(database, "model.activate", actor, card)


def roll_back(database: Database, data_dir: Path, name: str, actor: str) -> Card:
    card = registry.roll_back(name, data_dir, CATALOGUES[name])
    return _audited(database, "model.roll_back", actor, card)


def _require_servable(name: str, folder: Path) -> None:
    registry.require_servable(folder, CATALOGUES[name])
    _require_own_kind(name, folder)


def _require_own_kind(name: str, folder: Path) -> None:
    if name == "prostate":
        facts_of(read_card(folder))


def _audited(database: Database, action: str, actor: str, card: Card) -> Card:
    detail = f"{card.verdict}; graph sha256 {card.checksums[GRAPH_FILE]}"
    with database.session() as session:
        audit.record(session, action, actor, f"{card.name} {card.version}", detail)
    return card
