"""From cohorts to the tables and the recipe that the protocol takes."""

import shutil
from pathlib import Path

from sidelight.errors import UnusableInputError
from sidelight.inference.registry import SHIPPED, bundle_folder
from sidelight.prostate.catalogue import FEATURES, entries_behind
from sidelight.prostate.facts import MODEL_NAME
from sidelight.tables import write_csv
from sidelight_training.prostate.cohorts import HORIZON_MONTHS, Cohort
from sidelight_training.prostate.public_cohorts import MONTHS, PATIENT, RECURRENCE
from sidelight_training.protocol.ledger import ledger_folder
from sidelight_training.protocol.recipe import Recipe
from sidelight_training.protocol.run_file import LEDGER_FILE
from sidelight_training.protocol.sealing import Sources

INCLUSION_RULE = (
    "A primary tumour, a first prostatectomy and no treatment before it (a site's own table is "
    "taken to hold only such men), with known outcome, age, PSA, Gleason score and stage, as far "
    "as the table has them."
)


def write_tables(
    training: Cohort, test: Cohort | None, folder: Path, ledger: Path | None
) -> Sources:
    """These files hold patients' rows, so the folder is private and hidden from Git."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder / ".gitignore").write_text("*\n")
    write_csv(training.table, folder / "training.csv")
    if test is None:
        return Sources(folder / "training.csv", ledger=ledger)
    write_csv(test.table, folder / "test.csv")
    if ledger is None and any(source.only_for_testing for source in test.sources):
        ledger = _copy_of_shipped_ledger()
    return Sources(folder / "training.csv", test_table=folder / "test.csv", ledger=ledger)


def _copy_of_shipped_ledger() -> Path:
    """Cleveland has been opened, and whoever seals it again inherits that count."""
    copy = ledger_folder() / "public" / LEDGER_FILE
    if not copy.exists():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(bundle_folder(MODEL_NAME, SHIPPED, None) / LEDGER_FILE, copy)
    return copy


def make_recipe(training: Cohort, test: Cohort | None, features: list[str]) -> Recipe:
    """`features` narrows the pool; a derived feature comes with the entries behind it."""
    if unknown := [name for name in features if name not in training.features]:
        known = (
            "is in no training table" if unknown[0] in FEATURES else "is not known before surgery"
        )
        raise UnusableInputError(
            "not_a_feature", f"'{unknown[0]}' {known}. Choose from {', '.join(training.features)}."
        )
    entries = entries_behind(features or training.features)
    sources = [*training.sources, *(test.sources if test else [])]
    options: dict[str, object] = {"caveats": [each.caveat for each in sources if each.caveat]}
    if hospital := _hospital(training):
        options["population"] = hospital
    evidence = ""
    if hospital and test and _hospital(test):
        evidence = (
            f"Measured on real patients: {len(training.table)} training men at {hospital}, and a "
            f"sealed external test of {len(test.table)} men at {_hospital(test)}."
        )
    return Recipe(
        name=MODEL_NAME,
        method="survival",
        patient=PATIENT,
        label=RECURRENCE,
        time=MONTHS,
        horizon=HORIZON_MONTHS,
        features=[name for name in training.features if entries_behind([name]) <= entries],
        inclusion_rules=[INCLUSION_RULE, *training.inclusion, *(test.inclusion if test else [])],
        options=options,
        evidence=evidence,
        credit=" ".join(each.credit for each in sources if each.credit),
    )


def _hospital(cohort: Cohort) -> str:
    hospitals = {source.hospital for source in cohort.sources}
    return hospitals.pop() if len(hospitals) == 1 else ""
