"""The training side of a table, as the workbench sees it. Sealed rows never get this far."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
import pandas as pd

from sidelight.errors import UnusableInputError
from sidelight.prostate.stage import Stage, read_stage
from sidelight.tables import find_column, read_table, require_column
from sidelight_training.classifiers.base import varying_columns
from sidelight_training.protocol.checks import refuse_label_copies
from sidelight_training.protocol.cohort import ROLES
from sidelight_training.protocol.columns import decode, read_columns, read_ids
from sidelight_training.protocol.dataset import Dataset
from sidelight_training.protocol.recipe import Recipe
from sidelight_training.protocol.sealing import Sealed, Sources, seal_table
from sidelight_training.workbench.choices import View

MOST_ROWS = 500_000
MOST_FEATURES = 1000
PATIENT_TITLES = product(
    ("patient", "subject", "participant", "person"), ("", " id", " number", " no", " nr", " code")
)
USUAL_TITLES = {
    "patient": (*map("".join, PATIENT_TITLES), "mrn", "pid", "pat id", "pseudonym", "case id"),
    "label": ("label",),
    "lesion": ("lesion", "lesion id"),
}
CONSTANT, LEAK = "constant", "gives the label away"


@dataclass(frozen=True)
class Table:
    """`data` holds every column that can be a feature, with text under its default codes.

    `codes` maps each coded column's texts to numbers, or to stages that alpha and beta encode.
    `notes` warns about features, and `left_out` says why each other column is none.
    """

    sources: Sources
    recipe: Recipe
    sealed: Sealed
    data: Dataset
    frame: pd.DataFrame
    roles: dict[str, str]
    codes: dict[str, dict[str, Stage | float]]
    notes: dict[str, str]
    left_out: dict[str, str]

    @classmethod
    def open(cls, sources: Sources, recipe: Recipe) -> Self:
        """Seal first. The recipe's `features` only say which are in use at the start."""
        sources = Sources.of(sources)
        recipe = _with_usual_roles(sources, recipe)
        sealed = seal_table(sources, recipe.changed(features=[]))
        training, frame = sealed.training, sealed.training.frame
        if len(frame) > MOST_ROWS or len(training.features) > MOST_FEATURES:
            raise UnusableInputError(
                "table_too_large",
                f"The workbench shows up to {MOST_ROWS:,} rows of {MOST_FEATURES:,} features, and "
                f"the training side has {len(frame):,} of {len(training.features):,}.",
            )
        roles = {r: require_column(frame, name) for r in ROLES if (name := getattr(recipe, r))}
        codes, left_out = _sort_other_columns(sealed, recipe, roles)
        columns = dict(zip(training.features, training.values.T, strict=True))
        columns |= {
            title: decode(frame[title], _numbers(texts, View(features=[])))
            for title, texts in codes.items()
        }
        names = [title for title in frame if title in columns]
        data = replace(
            training, features=names, values=np.column_stack([columns[name] for name in names])
        )
        notes = {name: _note(data, name, recipe, codes.get(name)) for name in names}
        return cls(sources, recipe, sealed, data, frame, roles, codes, notes, left_out)

    @property
    def labelled(self) -> bool:
        return "label" in self.roles

    @property
    def stage_columns(self) -> list[str]:
        return [title for title, texts in self.codes.items() if _are_stages(texts)]

    def first_view(self) -> View:
        named = [require_column(self.frame, name) for name in self.recipe.features]
        sound = [name for name, note in self.notes.items() if note not in (CONSTANT, LEAK)]
        view = View(features=named or sound)
        self.in_use(view)
        return view

    def in_use(self, view: View) -> list[str]:
        """In the table's order, so that the order of ticking makes no other design."""
        for name in set(view.features) & self.left_out.keys():
            message = f"Column '{name}' cannot be a feature: it is {self.left_out[name]}."
            raise UnusableInputError("not_a_feature", message)
        return [name for name in self.data.features if name in view.features]

    def encoded(self, view: View) -> Dataset:
        """With stages under the view's alpha and beta."""
        values = self.data.values.copy() if self.stage_columns else self.data.values
        for title in self.stage_columns:
            column = values[:, self.data.features.index(title)]
            for code in np.unique(default := column.copy()):
                if not np.isnan(code):
                    column[default == code] = Stage.decode(code).encode(view.alpha, view.beta)
        return replace(self.data, values=values)

    def codes_in_use(self, view: View) -> dict[str, dict[str, float]]:
        ours = {t: _numbers(texts, view) for t, texts in self.codes.items() if t in view.features}
        return self.recipe.codes | ours

    def mask(self, rows: list[int]) -> np.ndarray:
        mask = np.zeros(len(self.frame), dtype=bool)
        if rows and max(rows) >= len(mask):
            raise UnusableInputError("no_such_row", "The page shows another table. Reload it.")
        mask[rows] = True
        return mask


def _with_usual_roles(sources: Sources, recipe: Recipe) -> Recipe:
    """A patient column that went unnamed would let a patient fall on both sides of the seal."""
    named = [name for role in ROLES if (name := getattr(recipe, role))]
    if all(getattr(recipe, role) for role in USUAL_TITLES):
        return recipe
    titles = list(read_table(sources.table, expected=named))
    # Without an inventory, a column called volume may well be a measurement.
    guesses = USUAL_TITLES | ({"volume": ("volume",)} if sources.inventory else {})
    free = [title for title in titles if not find_column(named, title)]
    found: dict[str, str] = {}
    for role, usual in guesses.items():
        present = [title for name in usual if (title := find_column(free, name))]
        if present and not getattr(recipe, role):
            found[role] = present[0]
    return recipe.changed(**found)


def _sort_other_columns(
    sealed: Sealed, recipe: Recipe, roles: dict[str, str]
) -> tuple[dict[str, dict[str, Stage | float]], dict[str, str]]:
    """Codes for the text columns that can have them, and a reason for each column that can't."""
    training, frame = sealed.training, sealed.training.frame
    left_out = {title: f"the {role.replace('_', '-')} column" for role, title in roles.items()}
    left_out |= {require_column(frame, name): "excluded" for name in recipe.exclude}
    others = frame.drop(columns=[*training.features, *left_out])
    reasons = read_columns(others, training.patients, {}, []).left_out
    codes = {}
    for title, cells in others.items():
        if reasons.get(title) != "text" or sealed.meanings:
            left_out[title] = reasons.get(title, "not a measured feature")
        elif texts := _codes_for(sorted(set(read_ids(cells, required=False)) - {""})):
            codes[title] = texts
        else:
            left_out[title] = "text, and neither two categories nor clinical stages"
    return codes, left_out


def _codes_for(texts: list[str]) -> dict[str, Stage | float]:
    """Three or more categories have no order that a single number could keep."""
    try:
        stages: dict[str, Stage | float] = {text: read_stage(text) for text in texts}
    except ValueError:
        return {text: float(code) for code, text in enumerate(texts)} if len(texts) == 2 else {}
    # A sealed patient may have a stage that no training patient has.
    for spelling in map("".join, product(["t", "ct"], "1234", ["", "a", "b", "c"])):
        with suppress(ValueError):
            stages[spelling] = read_stage(spelling)
    return stages if texts else {}


def _are_stages(texts: dict[str, Stage | float]) -> bool:
    return any(isinstance(code, Stage) for code in texts.values())


def _numbers(texts: dict[str, Stage | float], view: View) -> dict[str, float]:
    return {
        text: float(code.encode(view.alpha, view.beta)) if isinstance(code, Stage) else code
        for text, code in texts.items()
    }


def _note(data: Dataset, name: str, recipe: Recipe, texts: dict[str, Stage | float] | None) -> str:
    column = data.with_features([name])
    missing = np.isnan(column.values)
    if missing.all() or not varying_columns(column.values[~missing]):
        return CONSTANT
    if recipe.label:
        try:
            refuse_label_copies(column, recipe.trusted)
        except UnusableInputError:
            return LEAK
    facts = [f"{missing.sum():,} missing"] if missing.any() else []
    if texts:
        facts.append("stage" if _are_stages(texts) else f"1 is {list(texts)[1]}")
    return ", ".join(facts)
