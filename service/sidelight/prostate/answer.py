"""One man's risk with its reasons: what the page, the API and FHIR each show in their own way."""

from dataclasses import dataclass

import numpy as np

from sidelight.inference.model import Model
from sidelight.inference.shapley import shapley_values
from sidelight.notes import RESEARCH_NOTICE, Note
from sidelight.prostate import scores
from sidelight.prostate.catalogue import FEATURES, entries_behind
from sidelight.prostate.facts import facts_of, likeness
from sidelight.prostate.record import Records
from sidelight.prostate.risk import DECIMALS, Risks, spell_with_unit

FEW_SIMILAR_MEN = 5
NOT_KNOWN = "not known"


@dataclass(frozen=True)
class Reason:
    """How far one feature moves this man from the typical one, in risk and in log-odds."""

    feature: str
    label: str
    value: str
    typical: str
    risk: float
    log_odds: float


@dataclass(frozen=True)
class CurvePoint:
    years: float
    recurrence_free: float


@dataclass(frozen=True)
class PublishedScores:
    grade_group: int
    capra: tuple[int, int]
    capra_group: str
    damico_group: str
    cambridge_group: int


@dataclass(frozen=True)
class SimilarMen:
    count: int
    of: int
    alike_in: str


@dataclass(frozen=True)
class ModelSummary:
    name: str
    version: str
    verdict: str
    evidence: str
    population: str
    recurrence: str


@dataclass(frozen=True)
class Answer:
    """`typical_risk_5y` plus the contributions' risks is `risk_5y`."""

    record: dict[str, float | str]
    risk_5y: float
    risk_5y_interval: tuple[float, float]
    typical_risk_5y: float
    contributions: list[Reason]
    not_used: list[str]
    curve: list[CurvePoint]
    scores: PublishedScores
    similar_men: SimilarMen
    notes: list[Note]
    model: ModelSummary
    notice: str = RESEARCH_NOTICE


def explain_risk(man: Records, risks: Risks, model: Model) -> Answer:
    card, facts = model.card, facts_of(model.card)
    risk = float(risks.risk[0])
    (alike_in,) = likeness(man, card.features)
    similar = SimilarMen(facts.men_alike.get(alike_in, 0), facts.men, alike_in)
    notes = [note for note, _ in risks.notes]
    if similar.count < FEW_SIMILAR_MEN:
        message = (
            f"{'Only ' + str(similar.count) if similar.count else 'None'} of the men that the "
            "model learned from had this combination, so the estimate is an extrapolation."
        )
        notes.append(Note("few_similar_men", message))
    record, used = man.entries(), entries_behind(card.features)
    return Answer(
        record=record,
        risk_5y=risk,
        risk_5y_interval=(float(risks.low[0]), float(risks.high[0])),
        typical_risk_5y=round(float(model.predict([card.reference_row])[0]), DECIMALS),
        contributions=_reasons(man, model),
        not_used=[entry for entry in record if entry not in used],
        curve=[
            CurvePoint(years, round((1 - risk) ** share, DECIMALS))
            for years, share in zip(facts.curve_years, facts.curve_hazard_share, strict=True)
        ],
        scores=_published_scores(man),
        similar_men=similar,
        notes=notes,
        model=ModelSummary(
            card.name, card.version, card.verdict, card.evidence, facts.population, facts.definition
        ),
    )


def _reasons(man: Records, model: Model) -> list[Reason]:
    features, typical = model.card.features, np.array(model.card.reference_row)
    (entered,) = man.features(features)
    row = np.where(np.isnan(entered), typical, entered)
    in_risk = shapley_values(model.predict, row, typical)
    in_log_odds = shapley_values(model.log_odds, row, typical)
    reasons = [
        Reason(
            feature,
            FEATURES[feature].label,
            NOT_KNOWN if np.isnan(entered[index]) else spell_with_unit(feature, row[index]),
            spell_with_unit(feature, typical[index]),
            round(float(in_risk[index]), DECIMALS),
            round(float(in_log_odds[index]), DECIMALS),
        )
        for index, feature in enumerate(features)
    ]
    return sorted(reasons, key=lambda reason: -abs(reason.risk))


def _published_scores(man: Records) -> PublishedScores:
    capra = np.concatenate(scores.capra(man))
    groups = dict.fromkeys(scores.RISK_GROUPS[group] for group in scores.capra_group(capra))
    return PublishedScores(
        grade_group=int(man.grade_group[0]),
        capra=(int(capra[0]), int(capra[1])),
        capra_group=" or ".join(groups),
        damico_group=scores.RISK_GROUPS[scores.damico(man)[0]],
        cambridge_group=int(scores.cambridge(man)[0]),
    )
