"""A classifier with everything that is done to its rows: the part of a recipe that fits."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator, model_validator
from sklearn.base import BaseEstimator
from sklearn.model_selection import ParameterGrid

from sidelight_training.classifiers.catalogue import CLASSIFIERS, OTHER_NAMES

Scaling = Literal["standard", "range", "none"]
Balancing = Literal["none", "subsample", "weights"]
Calibration = Literal["auto", "sigmoid", "none"]


class Design(BaseModel):
    """`unit_rows` gives the cosine distance, and `learned_metric` the one that GMLVQ learns.

    The grid search holds `parameters` fixed. Subsampling keeps `subsample_ratio` rows of the
    larger class for each row of the smaller.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    classifier: str = "fisher"
    parameters: dict[str, JsonValue] = {}
    grid_search: bool = False
    scaling: Scaling = "standard"
    unit_rows: bool = False
    learned_metric: bool = False
    balancing: Balancing = "none"
    subsample_ratio: int = Field(1, ge=1)
    calibration: Calibration = "auto"
    seed: int = Field(0, ge=0, lt=2**32)

    @field_validator("classifier")
    @classmethod
    def _known_name(cls, name: str) -> str:
        name = name.strip().lower().replace("_", "-").replace(" ", "-")
        name = OTHER_NAMES.get(name, name)
        if name not in CLASSIFIERS:
            raise ValueError(f"No classifier {name!r}: use {', '.join(CLASSIFIERS)}.")
        return name

    @model_validator(mode="after")
    def _suits_the_classifier(self) -> Self:
        entry = CLASSIFIERS[self.classifier]
        if unknown := self.parameters.keys() - entry.make().get_params().keys():
            raise ValueError(f"{self.classifier} has no parameter {', '.join(sorted(unknown))}.")
        if self.balancing == "weights" and not entry.takes_weights:
            raise ValueError(f"{self.classifier} takes no weights: balance by subsampling.")
        return self

    @property
    def calibrates(self) -> bool:
        """By default, whenever the estimator's own score is not the true log-odds."""
        if self.calibration == "auto":
            return self.balancing != "none" or not CLASSIFIERS[self.classifier].gives_probability
        return self.calibration == "sigmoid"

    def parameter_sets(self) -> list[dict[str, Any]]:
        grid = CLASSIFIERS[self.classifier].grid if self.grid_search else {}
        fixed = {name: [value] for name, value in self.parameters.items()}
        return list(ParameterGrid({**grid, **fixed}))

    def estimator(self, parameters: dict[str, Any]) -> BaseEstimator:
        estimator = CLASSIFIERS[self.classifier].make()
        seeded = {"random_state": self.seed} if hasattr(estimator, "random_state") else {}
        return estimator.set_params(**seeded | parameters)
