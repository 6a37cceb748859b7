"""The clinical T stage: as it is typed, as it is scored and as it is encoded."""

import re
from dataclasses import dataclass
from functools import lru_cache

_TYPED = re.compile(
    r"(?:stage)?(?P<prefix>[ycpr]*)(?P<t>t?)(?P<number>\d)(?P<letter>[a-d]?)"
    r"(?:[cp]?n(?P<nodes>[0-3x+]))?(?:[cp]?m(?P<metastases>[0x+]|1[a-c]?))?"
)
# T3c, T4a and T4b are from the 1992 edition, which older cohorts use.
_LETTERS = {1: "abc", 2: "abc", 3: "abc", 4: "ab"}
# Without a letter: the usual T1, the middle of T2 and the usual T3.
_ASSUMED_LETTER = {1: "c", 2: "b", 3: "a", 4: ""}


@dataclass(frozen=True, order=True)
class Stage:
    number: int
    letter: str = ""

    def __str__(self) -> str:
        return f"T{self.number}{self.letter}"

    @property
    def scored(self) -> "Stage":
        """The stage that models and published scores see: a missing letter is filled in."""
        return self if self.letter else Stage(self.number, _ASSUMED_LETTER[self.number])

    def encode(self, alpha: float = 10, beta: float = 1) -> float:
        """Kustra and Telea's encoding; the defaults give 0 for T1, 3 for T1c and 11 for T2a."""
        return alpha * (self.number - 1) + beta * ["", "a", "b", "c"].index(self.letter)

    @classmethod
    def decode(cls, code: float) -> "Stage":
        """The inverse of the default encoding."""
        number, letter = divmod(round(code), 10)
        return cls(number + 1, ["", "a", "b", "c"][letter])


@lru_cache(maxsize=256)
def read_stage(text: str) -> Stage:
    """Read `cT2a`, `t2A`, `T2`, `2a` or `cT2a N0 M0`; a ValueError says what is wrong."""
    typed = _TYPED.fullmatch(re.sub(r"[\s,]", "", text.lower()))
    # A lone digit may be a stage group or a site's own code.
    if typed is None or not (typed["t"] or typed["letter"]):
        raise ValueError("Enter a clinical T stage, such as T1c, T2a or T3b.")
    if "p" in typed["prefix"]:
        raise ValueError(
            "This is a pathological stage, known only after surgery. "
            "Enter the clinical stage, such as cT2a."
        )
    if typed["prefix"] not in ("", "c"):
        raise ValueError("This is a stage after treatment. The model is for untreated men.")
    if {typed["nodes"], typed["metastases"]} - {None, "0", "x"}:
        raise ValueError("The model is for men without known spread to nodes or beyond (N0 M0).")
    stage = Stage(int(typed["number"]), typed["letter"])
    if stage.number not in _LETTERS or stage.letter not in _LETTERS[stage.number]:
        raise ValueError(f"{stage} is not a stage of prostate cancer. Enter one from T1 to T4.")
    return stage
