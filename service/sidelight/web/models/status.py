"""What the models page and its JSON say about one model. None of it identifies a patient."""

from datetime import timedelta
from math import sqrt

from pydantic import BaseModel
from sqlalchemy.orm import Session

from sidelight.errors import UnusableInputError
from sidelight.inference.bundle import has_report
from sidelight.inference.card import Card, Verdict
from sidelight.inference.drift import FeatureDrift, State, measure_drift
from sidelight.inference.registry import SHIPPED
from sidelight.notes import RESEARCH_NOTICE
from sidelight.storage.bundles import CATALOGUES, Installed, installed_bundles
from sidelight.storage.verdicts import Acceptance, acceptance_by_model
from sidelight.web.context import current
from sidelight.web.models.recent import RECENT_DAYS, recent_marks, recent_men

WORST_FIRST: tuple[State, ...] = ("drifted", "steady", "too_few", "no_reference")
Z_95 = 1.96


class Scores(BaseModel):
    """The headline of one evaluation, with 95% intervals. The card has the rest."""

    auroc: float | None
    auroc_interval: tuple[float, float] | None = None
    sensitivity: float | None = None
    sensitivity_interval: tuple[float, float] | None = None
    false_marks_per_volume: float | None = None
    counted_over: str = ""


class ReaderVerdicts(BaseModel):
    """`rate` is the accepted share of judged marks. Its 95% interval takes them as independent."""

    accepted: int
    rejected: int
    unsure: int
    rate: float
    rate_interval: tuple[float, float]


class BundleStatus(BaseModel):
    """`slot` names the bundle in addresses and commands. `problem` says why it may not serve."""

    slot: str
    version: str
    active: bool
    shipped: bool
    problem: str
    verdict: Verdict | None = None
    classifier: str = ""
    evidence: str = ""
    threshold: float | None = None
    features: list[str] = []
    scores: dict[str, Scores] = {}
    test_openings: int = 0
    has_report: bool = False
    readers: ReaderVerdicts | None = None


class Drift(BaseModel):
    """`cases` are studies or men, and `rows` are marks or men."""

    state: State
    days: int
    cases: int
    rows: int
    features: list[FeatureDrift]


class ModelStatus(BaseModel):
    name: str
    active: BundleStatus
    bundles: list[BundleStatus]
    drift: Drift | None


class ModelsAnswer(BaseModel):
    models: list[ModelStatus]
    notice: str = RESEARCH_NOTICE


def all_models() -> ModelsAnswer:
    with current().database.session() as session:
        return ModelsAnswer(models=[_model(session, name) for name in CATALOGUES])


def _model(session: Session, name: str) -> ModelStatus:
    installed = installed_bundles(name, current().settings.data_dir)
    readers = acceptance_by_model(session) if name == "colon" else {}
    active = next(bundle for bundle in installed if bundle.active)
    return ModelStatus(
        name=name,
        active=_bundle(active, readers),
        bundles=[_bundle(bundle, readers) for bundle in installed],
        drift=_drift(session, name, active.card) if active.card else None,
    )


def _bundle(bundle: Installed, readers: dict[str, Acceptance]) -> BundleStatus:
    status = BundleStatus(
        slot=bundle.slot,
        version=bundle.slot,
        active=bundle.active,
        shipped=bundle.slot == SHIPPED,
        problem=bundle.problem,
    )
    if (card := bundle.card) is None:
        return status
    copied = (
        "version",
        "verdict",
        "classifier",
        "evidence",
        "threshold",
        "features",
        "test_openings",
    )
    stages = {"lopo": card.lopo, "nested": card.nested, "test": card.test}
    return status.model_copy(
        update={field: getattr(card, field) for field in copied}
        | {
            "scores": {
                stage: Scores.model_validate(figures.model_dump())
                for stage, figures in stages.items()
                if figures
            },
            "has_report": has_report(bundle.folder, card),
            "readers": _readers(readers.get(card.version, Acceptance())),
        }
    )


def _readers(counts: Acceptance) -> ReaderVerdicts | None:
    if counts.rate is None:
        return None
    # Wilson's interval, which stays sensible for a handful of verdicts.
    rate, pull = counts.rate, Z_95**2 / counts.judged
    centre = (rate + pull / 2) / (1 + pull)
    half = sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return ReaderVerdicts(
        accepted=counts.accepted,
        rejected=counts.rejected,
        unsure=counts.unsure,
        rate=rate,
        rate_interval=(max(centre - half, 0), min(centre + half, 1)),
    )


def _drift(session: Session, name: str, card: Card) -> Drift | None:
    try:
        card.require_meanings(CATALOGUES[name])
    except UnusableInputError:
        return None  # Today's values would be set against another measure.
    context = current()
    since = context.now() - timedelta(days=RECENT_DAYS)
    if name == "colon":
        inputs = recent_marks(session, context.settings.data_dir, card, since)
    else:
        inputs = recent_men(session, card, since)
    features = measure_drift(card, inputs.rows, inputs.cases, marks_only=name == "colon")
    return Drift(
        state=min((feature.state for feature in features), key=WORST_FIRST.index),
        days=RECENT_DAYS,
        cases=inputs.case_count,
        rows=len(inputs.rows),
        features=features,
    )
