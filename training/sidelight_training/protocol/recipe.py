"""Every choice that makes a model, as one JSON file that `fit --recipe` reproduces."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    field_validator,
    model_validator,
)

from sidelight.disk import replace_file
from sidelight.errors import UnusableInputError
from sidelight.inference.card import Slug
from sidelight_training.classifiers.design import Design


class Choice(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Selection(Choice):
    """`wrapper` is the classifier that judges each addition; it need not be the final one."""

    enabled: bool = True
    wrapper: str = "auto"
    max_features: int = Field(default=15, ge=1)
    min_features: int = Field(default=1, ge=1)
    criterion: Literal["auroc", "froc"] = "auroc"
    standard_errors: float = Field(default=1.0, ge=0)
    patience: int = Field(default=5, ge=1)

    @field_validator("wrapper")
    @classmethod
    def _known_classifier(cls, name: str) -> str:
        return name if name in ("auto", "quadratic") else Design(classifier=name).classifier


class OperatingPoint(Choice):
    """At most `false_marks` a volume, or at least `sensitivity`. `lowest` floors the threshold."""

    false_marks: float | None = Field(default=None, ge=0)
    sensitivity: float | None = Field(default=None, gt=0, le=1)
    lowest: float = Field(default=0.0, ge=0, le=1)

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if self.false_marks is not None and self.sensitivity is not None:
            raise ValueError("Set the threshold by false marks or by sensitivity, not both.")
        return self


class Criterion(Choice):
    """Bounds on a figure, and the most by which its nested and test values may differ."""

    figure: str
    at_least: float | None = None
    at_most: float | None = None
    margin: float | None = Field(default=None, ge=0)

    def is_met_by(self, value: float) -> bool:
        return (self.at_least is None or value >= self.at_least) and (
            self.at_most is None or value <= self.at_most
        )


class Criteria(Choice):
    figures: list[Criterion] = Field(min_length=1)
    min_events: int = Field(default=20, ge=1)


class Exclusion(Choice):
    """Training rows removed after looking at them, named by `Dataset.row_keys`."""

    rows: list[str]
    reason: str


class Recipe(Choice):
    """docs/training.md explains each field. Without `patient`, each row is a patient."""

    format_version: Literal[1] = 1

    patient: str = ""
    label: str = ""
    positive: str | None = None
    lesion: str | None = None
    volume: str | None = None
    time: str | None = None
    weight: str | None = None
    training_only: str | None = None
    features: list[str] = []
    exclude: list[str] = []
    trusted: list[str] = []
    codes: dict[str, dict[str, float]] = {}

    seed: int = Field(default=0, ge=0, lt=2**31)
    test_share: float = Field(default=1 / 3, gt=0, lt=1)
    inclusion_rules: list[str] = []
    exclusions: list[Exclusion] = []

    method: Literal["classifier", "survival"] = "classifier"
    design: Design = Design(classifier="logistic")
    selection: Selection = Selection()
    folds: int | None = Field(default=None, ge=3)
    operating_point: OperatingPoint = OperatingPoint()
    horizon: float | None = Field(default=None, gt=0)
    options: dict[str, JsonValue] = {}
    criteria: Criteria | None = None

    name: Slug | None = None
    evidence: str = ""
    credit: str = ""

    @model_validator(mode="after")
    def _survival_needs_times(self) -> Self:
        if self.method == "survival" and not self.time:
            raise ValueError("A survival model needs the column of follow-up times.")
        return self

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
        except ValidationError as error:
            raise _unusable(f"The recipe {path.name}", error) from error

    def save(self, path: Path) -> None:
        replace_file(path, (self.model_dump_json(indent=2) + "\n").encode())

    def changed(self, **changes: Any) -> Self:
        """A checked copy. A dict changes only the named fields of a part such as `design`."""
        fields = self.model_dump()
        for name, value in changes.items():
            is_part = isinstance(getattr(self, name), BaseModel) and isinstance(value, dict)
            fields[name] = fields[name] | value if is_part else value
        try:
            return self.model_validate(fields)
        except ValidationError as error:
            raise _unusable("The recipe", error) from error


def _unusable(what: str, error: ValidationError) -> UnusableInputError:
    first = error.errors()[0]
    place = f" at '{'.'.join(map(str, first['loc']))}'" if first["loc"] else ""
    cause = first["msg"].replace("Value error, ", "")
    return UnusableInputError("bad_recipe", f"{what} is not valid{place}: {cause}")
