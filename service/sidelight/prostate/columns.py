"""The headers under which a table may hold each entry."""

from collections.abc import Collection

import pandas as pd

from sidelight.prostate.record import ENTRIES
from sidelight.tables import find_column, require_column

# A plain "stage" is absent on purpose: as often as not it is the pathological one.
_OTHER_HEADERS = {
    "age": ["age (years)", "age (y)", "age years", "age at surgery"],
    "psa": ["psa (ng/ml)", "psa [ng/ml]", "psa ng/ml", "psa_ng_ml", "psa (µg/l)", "preop psa"],
    "gleason_primary": ["primary gleason", "biopsy gleason", "gleason", "gleason score"],
    "gleason_secondary": ["secondary gleason"],
    "clinical_stage": ["clinical t stage", "ct stage"],
    "prostate_volume": ["prostate volume (ml)", "prostate volume (cc)", "prostate volume ml"],
    "cores_total": ["total cores", "cores taken"],
    "cores_positive": ["positive cores"],
}
HEADERS = {entry: [entry, *_OTHER_HEADERS[entry]] for entry in ENTRIES}
EXPECTED = [header for headers in HEADERS.values() for header in headers]


def entry_columns(table: pd.DataFrame, required: Collection[str] = ()) -> pd.DataFrame:
    """The table's entries, under their own names."""
    found = {}
    for entry, headers in HEADERS.items():
        needed = entry in required
        if entry == "gleason_secondary" and "gleason_primary" in found:
            needed &= not found["gleason_primary"].str.contains("+", regex=False).any()
        if header := (require_column if needed else find_column)(table, *headers):
            found[entry] = table[header]
    entries = pd.DataFrame(found, index=table.index)
    entries.attrs = dict(table.attrs)
    return entries
