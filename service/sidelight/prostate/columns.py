"""The headers under which a table may hold each entry."""

from collections.abc import Collection, Mapping

import pandas as pd

from sidelight.prostate.catalogue import FEATURES
from sidelight.prostate.record import ENTRIES
from sidelight.tables import find_column, require_column

# A plain "stage" or "volume" is absent on purpose: as often as not it is the pathologist's.
_OTHER_NAMES = {
    "age": ["age at surgery"],
    "psa": ["preop psa", "preoperative psa", "total psa"],
    "gleason_primary": ["primary gleason", "biopsy gleason", "gleason", "gleason score"],
    "gleason_secondary": ["secondary gleason"],
    "clinical_stage": ["clinical t stage", "ct stage"],
    "cores_total": ["total cores", "cores taken", "number of cores"],
    "cores_positive": ["positive cores", "number of positive cores"],
}
# A header with any other unit is not recognised, since units are never converted.
_UNITS = {
    "age": ["years", "yrs", "y"],
    "psa": ["ng/mL", "µg/L", "ug/L"],
    "prostate_volume": ["mL", "cc", "cm3", "cm³"],
}
HEADERS = {
    entry: [
        f"{name} {unit}".strip()
        for name in (entry, FEATURES[entry].label, *_OTHER_NAMES.get(entry, []))
        for unit in ("", *_UNITS.get(entry, []))
    ]
    for entry in ENTRIES
}
EXPECTED = [header for headers in HEADERS.values() for header in headers]


def entry_headers(table: pd.DataFrame, required: Collection[str] = ()) -> dict[str, str]:
    """The table's header for each entry that it holds."""
    found: dict[str, str] = {}
    for entry, headers in HEADERS.items():
        needed = entry in required
        if entry == "gleason_secondary" and "gleason_primary" in found:
            needed &= not table[found["gleason_primary"]].str.contains("+", regex=False).any()
        if header := (require_column if needed else find_column)(table, *headers):
            found[entry] = header
    return found


def renamed(table: pd.DataFrame, headers: Mapping[str, str]) -> pd.DataFrame:
    """Only the columns with these headers, each under its key."""
    columns = table[[require_column(table, header) for header in headers.values()]]
    return columns.set_axis(list(headers), axis=1)
