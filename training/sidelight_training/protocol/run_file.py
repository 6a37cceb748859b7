"""run.json: where `test` finds the data and the ledger. It is local, and no part of a bundle."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from sidelight.disk import replace_file
from sidelight.errors import UnusableInputError
from sidelight_training.protocol.recipe import Recipe
from sidelight_training.protocol.sealing import Sources

LEDGER_FILE = "ledger.jsonl"  # Of a shipped bundle.
RUN_FILE = "run.json"
RECIPE_FILE = "recipe.json"


class RunFile(BaseModel):
    format_version: Literal[1] = 1
    sources: Sources
    ledgers: list[Path]
    recipe: Recipe

    def save(self, folder: Path) -> None:
        replace_file(folder / RUN_FILE, (self.model_dump_json(indent=2) + "\n").encode())

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / RUN_FILE).read_bytes())
        except (FileNotFoundError, ValidationError) as error:
            raise UnusableInputError(
                "not_a_fit_folder",
                f"{folder} has no readable {RUN_FILE}. Name the folder that `fit --out` wrote.",
            ) from error
