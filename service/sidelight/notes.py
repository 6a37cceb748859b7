"""What Sidelight tells a reader beside its results."""

from dataclasses import dataclass

RESEARCH_NOTICE = "Sidelight is for research and is not a certified medical device."


@dataclass(frozen=True)
class Note:
    """A stable code for programs and a plain sentence for people. Never holds patient identity."""

    code: str
    message: str


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
