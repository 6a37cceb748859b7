"""What the page may ask for."""

from typing import Annotated, Literal

from pydantic import Field, FiniteFloat, StringConstraints

from sidelight_training.classifiers.design import Balancing, Scaling
from sidelight_training.protocol.recipe import Choice

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Rows = list[Annotated[int, Field(ge=0, lt=2**31)]]
StageWeight = Annotated[float, Field(ge=0, le=1e6)]


class View(Choice):
    """The features in use, how they are prepared, and what the views show."""

    features: list[str]
    scaling: Scaling = "standard"
    distance: Literal["euclidean", "cosine", "learned"] = "euclidean"
    alpha: StageWeight = 10
    beta: StageWeight = 1
    projection: Literal["pca", "lsp", "lamp", "idmap", "sammon", "tsne", "gmlvq"] = "pca"
    colour: str = "label"
    score: Literal["anova", "chi2", "relief", "trees", "stability", "elimination", "consensus"] = (
        "anova"
    )
    correlation: Literal["pearson", "spearman"] = "pearson"


class NamedRows(Choice):
    """A group under its name, or an exclusion under its reason."""

    name: Name
    rows: Rows = Field(default_factory=list)


class Comparison(Choice):
    """Some rows, to set against all the others."""

    view: View
    rows: Rows


class ColumnRequest(Choice):
    view: View
    name: str


class Listing(Choice):
    features: list[str]
    selection: Rows = Field(default_factory=list)
    sort: str | None = None
    descending: bool = False
    offset: int = Field(default=0, ge=0)
    count: int = Field(default=40, ge=1, le=500)


class Validation(Choice):
    """An empty `train_group` stands for every patient outside `test_group`."""

    kind: Literal["folds", "lopo", "splits", "groups"] = "folds"
    folds: int = Field(default=5, ge=2, le=50)
    repeats: int = Field(default=10, ge=1, le=100)
    train_group: str = ""
    test_group: str = ""


class RunRequest(Choice):
    """`all_rows` stops a slow classifier from training on a sample."""

    view: View
    classifier: str
    parameters: dict[str, int | FiniteFloat] = Field(default_factory=dict)
    balancing: Balancing = "none"
    grid_search: bool = False
    all_rows: bool = False
    validation: Validation = Validation()


class FreezeRequest(Choice):
    run: int
    evidence: str = Field(default="", max_length=500)
