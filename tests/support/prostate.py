"""Simulated men, with a known effect of each of the nine features and heavy censoring."""

import numpy as np
import pandas as pd

MAN = {
    "age": "64",
    "psa": "8.2",
    "gleason_primary": "3",
    "gleason_secondary": "4",
    "clinical_stage": "T2a",
}
STAGES = np.array(["T1c", "T2a", "T2b", "T2c", "T3a"])
WEIBULL_SHAPE = 0.8


def simulate_cohort(count, seed):
    """A site's table, with each man's true five-year risk beside it. Most are censored early."""
    random = np.random.default_rng(seed)
    severity = random.normal(size=count)

    def ordered(cuts):
        return np.searchsorted(cuts, 0.5 * severity + random.normal(size=count))

    age = random.normal(63, 7, count).clip(40, 85).round(1)
    volume = random.lognormal(np.log(42), 0.4, count).round(0)
    psa = random.lognormal(np.log(6.5) + 0.25 * severity, 0.55).round(2)
    cores = random.integers(6, 21, count)
    positive = 1 + random.binomial(cores - 1, random.beta(1.3 * np.exp(0.3 * severity), 3.5))
    primary, secondary = 3 + ordered([0.7, 2.2]), 3 + ordered([0.1, 1.9])
    rung = ordered([0.2, 0.8, 1.4, 1.9])
    log_hazard = (
        -2.3
        + 0.03 * (age - 63)
        - 0.6 * np.log(volume / 42)
        + 0.6 * np.log(psa / 6.5)
        - 0.03 * (cores - 12)
        + 0.06 * (positive - 4)
        + 0.01 * (100 * positive / cores - 33)
        + 0.7 * (primary - 3)
        + 0.4 * (secondary - 3)
        + 0.2 * rung
    )
    recurs = 60 * (random.exponential(size=count) / np.exp(log_hazard)) ** (1 / WEIBULL_SHAPE)
    leaves = random.exponential(55, count).clip(max=150)
    return pd.DataFrame(
        {
            "patient": [f"SIM-{seed}-{number}" for number in range(count)],
            "age": age,
            "prostate_volume": volume,
            "psa": psa,
            "cores_total": cores,
            "cores_positive": positive,
            "gleason_primary": primary,
            "gleason_secondary": secondary,
            "clinical_stage": STAGES[rung],
            "months": np.minimum(recurs, leaves).round(2),
            "recurrence": (recurs <= leaves).astype(int),
            "true_risk": -np.expm1(-np.exp(log_hazard)),
        }
    )


def in_cleveland_format(cohort):
    """Simulated men under the external cohort's headers and coarse categories."""
    total = cohort.gleason_primary + cohort.gleason_secondary
    return pd.DataFrame(
        {
            "Age": cohort.age,
            "PVol": cohort.prostate_volume,
            "T.Stage": np.where(cohort.clinical_stage == "T1c", 1.0, 2.0),
            "bGS": total.clip(6, 8) - 5.0,
            "PreopPSA": cohort.psa,
            "PreopTherapy": (np.arange(len(cohort)) % 10 == 9).astype(float),
            "Recurrence": cohort.recurrence,
            "Censor": 1 - cohort.recurrence,
            "TimeToRecurrence": cohort.months,
        }
    )
