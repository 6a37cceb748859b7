"""The failures that Sidelight expects, each with a stable reason code."""


class SidelightError(Exception):
    """A failure whose message tells the user the cause and, where it can, the fix."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class UnusableInputError(SidelightError):
    """The same input will fail again: do not retry."""


class TemporaryError(SidelightError):
    """The cause may pass: retry."""
