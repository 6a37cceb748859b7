"""The table itself, for the page: its description, its rows and its columns."""

from typing import Any

import numpy as np
import pandas as pd

from sidelight.errors import UnusableInputError
from sidelight.tables import is_missing, parse_numbers, require_column
from sidelight_training.classifiers.catalogue import CLASSIFIERS, Entry
from sidelight_training.workbench import projections, scores
from sidelight_training.workbench.choices import ColumnRequest, Listing
from sidelight_training.workbench.runs import MOST_TRAINING_ROWS
from sidelight_training.workbench.table import Table
from sidelight_training.workbench.thumbnails import has_thumbnails
from sidelight_training.workbench.views import usual_range
from sidelight_training.workbench.work import Work

MOST_CATEGORIES = 12


def describe(table: Table) -> dict[str, Any]:
    data, meanings = table.data, table.sealed.meanings
    learned = [("gmlvq", "GMLVQ plane")] if table.labelled else []
    return {
        "rows": len(table.frame),
        "lines": table.frame.index.to_numpy(),
        "patients": data.patients,
        "patient_ids": data.patient_ids if "patient" in table.roles else None,
        "labels": data.labels.astype(int) if table.labelled else None,
        "classes": _class_names(table) if table.labelled else None,
        "features": [
            {
                "name": name,
                "note": note,
                "meaning": meanings[name].label if name in meanings else "",
            }
            for name, note in table.notes.items()
        ],
        "left_out": [
            {"name": name, "reason": reason, "colours": _can_colour(table.frame[name])}
            for name, reason in table.left_out.items()
        ],
        "stage": bool(table.stage_columns),
        "thumbnails": has_thumbnails(table),
        "sampled": len(table.frame) > min(MOST_TRAINING_ROWS.values()),
        "projections": [(name, m.title) for name, m in projections.METHODS.items()] + learned,
        "scores": [(name, m.title) for name, m in scores.METHODS.items()]
        + [("consensus", "Consensus of all six")],
        "classifiers": [_describe_classifier(*item) for item in CLASSIFIERS.items()],
    }


def list_rows(work: Work, listing: Listing) -> dict[str, Any]:
    """One page of rows, with the selected ones first."""
    table = work.table
    order = np.arange(len(table.frame))
    if listing.sort:
        keys = _sort_keys(table, require_column(table.frame, listing.sort))
        order = np.argsort(-keys if listing.descending else keys, kind="stable")
    order = order[work.included()[order]]
    order = order[np.argsort(~table.mask(listing.selection)[order], kind="stable")]
    rows = order[listing.offset : listing.offset + listing.count]
    in_use = [name for name in table.data.features if name in listing.features]
    columns = list(dict.fromkeys([*table.roles.values(), *in_use, *table.left_out]))
    page = table.frame.iloc[rows][columns]
    cells = zip(rows, page.index, page.to_numpy(), strict=True)
    return {
        "total": len(order),
        "columns": columns,
        "rows": [{"row": row, "line": line, "cells": texts} for row, line, texts in cells],
    }


def column_values(work: Work, request: ColumnRequest) -> dict[str, Any]:
    """Numbers and their usual range, or positions among `categories`, which a range orders."""
    table, name = work.table, require_column(work.table.frame, request.name)
    cells = table.frame[name]
    if name in table.data.features:
        values = table.encoded(request.view).columns([name])[:, 0]
    else:
        values = parse_numbers(cells)[0].to_numpy()
    known = values[~np.isnan(values)]
    if len(np.unique(known)) > MOST_CATEGORIES:
        return {"values": values, "range": usual_range(known)}
    if not _can_colour(cells) and name not in table.data.features:
        raise UnusableInputError("too_many_categories", f"'{name}' has too many values to colour.")
    ordered = name in table.data.features
    codes, _ = pd.factorize(values if ordered else cells.mask(cells.map(is_missing)), sort=True)
    names = [" ".join(sorted(set(cells[codes == code]))[:4]) for code in range(codes.max() + 1)]
    return {
        "values": np.where(codes < 0, np.nan, codes),
        "categories": names,
        "range": ordered and len(names) > 2 and usual_range(known),
    }


def _sort_keys(table: Table, name: str) -> np.ndarray:
    if name in table.data.features:
        return table.data.columns([name])[:, 0]
    numbers, problems = parse_numbers(table.frame[name])
    return pd.factorize(table.frame[name], sort=True)[0] if problems else numbers.to_numpy()


def _can_colour(cells: pd.Series) -> bool:
    return cells.nunique() <= MOST_CATEGORIES or not parse_numbers(cells)[1]


def _class_names(table: Table) -> list[str]:
    positive = table.recipe.positive
    if positive is None:
        return ["Negative", "Positive"]
    others = table.frame[table.roles["label"]][~table.data.labels].unique()
    return [others[0] if len(others) == 1 else f"Not {positive}", positive]


def _describe_classifier(name: str, entry: Entry) -> dict[str, Any]:
    defaults = entry.make().get_params()
    return {
        "name": name,
        "title": entry.title,
        "defaults": {parameter: defaults[parameter] for parameter in entry.grid},
        "takes_weights": entry.takes_weights,
    }
