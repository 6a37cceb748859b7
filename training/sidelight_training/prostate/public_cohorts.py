"""Three public cohorts, from their original files to the columns of a site's own table.

Only what is known before surgery is carried over, beside the outcome.
"""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from sidelight.prostate.columns import renamed
from sidelight.tables import find_column, is_missing, read_table, require_column, to_numbers

PATIENT, MONTHS, RECURRENCE = "patient", "months", "recurrence"
HEADERS = ("Sample ID", "BCR_FreeTime", "PATIENT_ID", "DFS_MONTHS", "bGS", "TimeToRecurrence")

MEMORIAL = "one hospital (Memorial Sloan Kettering, New York)"
CBIOPORTAL_FILES = ("data_clinical_patient.txt", "data_clinical_sample.txt")


@dataclass(frozen=True)
class Source:
    """`rows` are text, by line number. `unfit` gives, for each inclusion rule, who breaks it."""

    name: str
    rows: pd.DataFrame
    unfit: dict[str, pd.Series]
    hospital: str = ""
    credit: str = ""
    caveat: str = ""
    only_for_testing: bool = False
    unused_headers: tuple[str, ...] = ()


def recognise(table: pd.DataFrame) -> Source | None:
    if find_column(table, "BCR_FreeTime") and find_column(table, "BxGG1"):
        return _taylor(table)
    if find_column(table, "TimeToRecurrence") and find_column(table, "bGS"):
        return _cleveland(table)
    return None


def read_cbioportal(folder: Path) -> Source:
    patients, samples = (read_table(folder / name, expected=HEADERS) for name in CBIOPORTAL_FILES)
    ids = patients[require_column(patients, "PATIENT_ID")]
    samples = samples.set_index(require_column(samples, "PATIENT_ID"))
    first_samples = samples[~samples.index.duplicated()].reindex(ids, fill_value="")
    table = patients.combine_first(first_samples.set_index(patients.index))
    headers = {
        PATIENT: "PATIENT_ID",
        MONTHS: "DFS_MONTHS",
        RECURRENCE: "DFS_STATUS",
        "age": "AGE",
        "psa": "PSA",
        "gleason_primary": "BIOPSY_GLEASON_SCORE_1",
        "gleason_secondary": "BIOPSY_GLEASON_SCORE_2",
        "clinical_stage": "CLIN_T_STAGE",
    }
    rows = renamed(table, headers)
    rows[RECURRENCE] = rows[RECURRENCE].str.partition(":")[0]
    unfit = {
        "not a primary tumour": _words(table, "SAMPLE_TYPE") != "primary",
        "treated before surgery": _words(table, "RADIATION_TREATMENT_NEOADJUVANT") != "",
        "PSA given only as a limit": rows["psa"].str.startswith("<"),
    }
    credit = "Hieronymus et al., PNAS 2014, from cBioPortal under the ODbL."
    return Source("Hieronymus 2014", rows, unfit, MEMORIAL, credit)


def _taylor(table: pd.DataFrame) -> Source:
    headers = {
        PATIENT: "Sample ID",
        MONTHS: "BCR_FreeTime",
        RECURRENCE: "BCR_Event",
        "age": "DxAge",
        "psa": "PreTxPSA",
        "gleason_primary": "BxGG1",
        "gleason_secondary": "BxGG2",
        "clinical_stage": "ClinT_Stage",
    }
    rows = renamed(table, headers)
    rows[RECURRENCE] = _words(table, "BCR_Event").replace("bcr_algorithm", "yes")
    therapies = _words(table, "ChemoTx") + _words(table, "HormTx") + _words(table, "RadTxType")
    unfit = {
        "not a primary tumour": _words(table, "Type") != "primary",
        "not a first prostatectomy": ~_words(table, "RP_Type").isin(["rp", "lp"]),
        "treated before surgery": therapies.str.contains("neo|primary")
        | (_words(table, "NeoAdjRadTx") != ""),
    }
    credit = "Taylor et al., Cancer Cell 2010, from cBioPortal under the ODbL."
    return Source("Taylor 2010", rows, unfit, MEMORIAL, credit)


def _cleveland(table: pd.DataFrame) -> Source:
    headers = {
        MONTHS: "TimeToRecurrence",
        RECURRENCE: "Recurrence",
        "age": "Age",
        "psa": "PreopPSA",
    }
    rows = renamed(table, headers)
    grade, stage, treated = (
        to_numbers(table[require_column(table, name)])
        for name in ("bGS", "T.Stage", "PreopTherapy")
    )
    rows[PATIENT] = [f"cleveland-{number}" for number in range(1, len(rows) + 1)]
    rows["gleason_primary"] = grade.map({1: "3+3", 2: "3+4", 3: "4+4"}).fillna("")
    rows["clinical_stage"] = stage.map({1: "T1c", 2: "T2b"}).fillna("")
    return Source(
        "Cleveland 2011",
        rows,
        {"treated before surgery": treated != 0},
        "the Cleveland Clinic",
        "Cata et al., Mayo Clinic Proceedings 2011, from the R package medicaldata (MIT licence).",
        "Cleveland was scored once before this model was made, with other models fixed in advance, "
        "to set the project's goals. All its men had a transfusion. Its grades and stages are "
        "coarse: they were mapped to Gleason 3+3, 3+4 or 4+4 and to T1c or T2b, so every score is "
        "approximate there.",
        only_for_testing=True,
    )


def _words(table: pd.DataFrame, header: str) -> pd.Series:
    """A column of keywords in one spelling, empty where missing."""
    cells = table[require_column(table, header)].str.normalize("NFKC")
    return cells.mask(cells.map(is_missing), "").str.lower().str.rstrip(".")
