"""Discrimination, calibration and net benefit at the horizon, with intervals over patients."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sidelight_training.prostate.cox import fit_cox
from sidelight_training.prostate.survival import Outcomes
from sidelight_training.protocol.bootstrap import RESAMPLES, patient_intervals
from sidelight_training.protocol.metrics import auroc

DECISION_THRESHOLDS = np.arange(5, 51, 5) / 100
EVENTS_A_GROUP = 12
MOST_GROUPS = 10
NO_PENALTY = 1e-6
SCALARS = ("auroc", "concordance", "brier", "observed_to_expected", "calibration_slope")

Figures = dict[str, Any]
Estimates = dict[tuple[str, str], np.ndarray]
OURS = ""


@dataclass(frozen=True)
class Forecast:
    """Men are ranked by `score` where there is one, and otherwise by `risk`."""

    risk: np.ndarray
    score: np.ndarray | None = None

    @property
    def ranking(self) -> np.ndarray:
        return self.risk if self.score is None else self.score

    def take(self, rows: np.ndarray) -> "Forecast":
        return Forecast(self.risk[rows], None if self.score is None else self.score[rows])


def ipcw_auroc(outcomes: Outcomes, scores: np.ndarray, weights: np.ndarray) -> float:
    known = outcomes.known
    return auroc(outcomes.cases[known], scores[known], weights[known])


def scalars(outcomes: Outcomes, forecast: Forecast, weights: np.ndarray) -> dict[str, float]:
    risk, cases = forecast.risk, outcomes.cases
    log_hazard = np.log(-np.log1p(-risk.clip(1e-6, 1 - 1e-6)))
    line = fit_cox((log_hazard - log_hazard.mean())[:, None], outcomes.until_horizon(), NO_PENALTY)
    return {
        "auroc": ipcw_auroc(outcomes, forecast.ranking, weights),
        "concordance": outcomes.concordance(forecast.ranking),
        "brier": float(np.mean(weights * (cases - risk) ** 2)),
        "observed_to_expected": float(np.mean(weights * cases) / risk.mean()),
        "calibration_slope": float(line.coefficients[0]),
    }


def measure(
    outcomes: Outcomes,
    risk: np.ndarray,
    threshold: float,
    rivals: Mapping[str, Forecast],
    seed: int,
    resamples: int = RESAMPLES,
) -> Figures:
    """Our figures, and under `comparators` each rival's, with our lead on the same resamples."""
    forecasts = {OURS: Forecast(risk), **rivals}
    groups = {name: _risk_groups(each, outcomes) for name, each in forecasts.items()}

    def estimate(rows: np.ndarray) -> Estimates:
        return _estimates(
            outcomes.take(rows),
            threshold,
            {name: each.take(rows) for name, each in forecasts.items()},
            {name: [members[rows] for members in each] for name, each in groups.items()},
        )

    everyone = np.arange(len(outcomes))
    whole = estimate(everyone)
    ends = patient_intervals(
        lambda rows: np.hstack(list(estimate(rows).values())), everyone, seed, resamples
    )
    intervals = np.split(ends, np.cumsum([value.size for value in whole.values()])[:-1])
    found: dict[str, Figures] = {name: {} for name in forecasts}
    for ((name, figure), value), interval in zip(whole.items(), intervals, strict=True):
        found[name][figure] = _plain(value)
        interval = interval.reshape(*value.shape, 2)
        found[name][f"{figure}_interval"] = None if np.isnan(value).all() else _plain(interval)
    for name, each in groups.items():
        found[name]["calibration_expected"] = [
            _plain(forecasts[name].risk[members].mean()) for members in each
        ]
        found[name]["calibration_patients"] = [int(members.sum()) for members in each]
    return {
        "patients": len(outcomes),
        "events": int(outcomes.cases.sum()),
        "events_at_any_time": int(outcomes.events.sum()),
        "censored_before_horizon": int((~outcomes.known).sum()),
        "decision_thresholds": DECISION_THRESHOLDS.tolist(),
        **found.pop(OURS),
        "comparators": found,
    }


def _estimates(
    outcomes: Outcomes,
    threshold: float,
    forecasts: Mapping[str, Forecast],
    groups: Mapping[str, list[np.ndarray]],
) -> Estimates:
    weights = outcomes.censoring_weights()
    odds = DECISION_THRESHOLDS / (1 - DECISION_THRESHOLDS)
    # What acting on each man gains at each threshold (Vickers and Elkin).
    gain = weights[:, None] * np.where(outcomes.cases[:, None], 1, -odds)
    flagged = forecasts[OURS].risk >= threshold
    cases, others = weights * outcomes.cases, weights * ~outcomes.cases
    found: dict[tuple[str, str], Any] = {
        (OURS, "sensitivity"): cases @ flagged / cases.sum(),
        (OURS, "specificity"): others @ ~flagged / others.sum(),
        (OURS, "observed_risk"): outcomes.observed_risk(),
        (OURS, "net_benefit_of_all"): gain.mean(axis=0),
    }
    for name, forecast in forecasts.items():
        found |= {(name, key): value for key, value in scalars(outcomes, forecast, weights).items()}
        acted_on = forecast.risk[:, None] >= DECISION_THRESHOLDS
        found[name, "expected_risk"] = forecast.risk.mean()
        found[name, "net_benefit"] = (gain * acted_on).mean(axis=0)
        found[name, "calibration_observed"] = [
            outcomes.take(members).observed_risk() if members.any() else np.nan
            for members in groups[name]
        ]
        if name != OURS:
            for figure in ("auroc", "concordance"):
                found[name, f"our_lead_in_{figure}"] = found[OURS, figure] - found[name, figure]
    return {key: np.asarray(value, dtype=float) for key, value in found.items()}


def _risk_groups(forecast: Forecast, outcomes: Outcomes) -> list[np.ndarray]:
    """Masks of about equal size, from low risk to high. Men with one score stay together."""
    count = int(np.clip(outcomes.cases.sum() // EVENTS_A_GROUP, 3, MOST_GROUPS))
    ranking, ordered = forecast.ranking, np.sort(forecast.ranking)
    middle_rank = (ordered.searchsorted(ranking) + ordered.searchsorted(ranking, "right") - 1) / 2
    group = middle_rank * count // len(ranking)
    return [group == number for number in np.unique(group)]


def _plain(value: np.ndarray) -> Any:
    """For JSON, which has no NaN."""
    return np.where(np.isfinite(value), np.round(value, 4), np.array(None)).tolist()
