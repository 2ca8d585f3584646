"""Errors whose text is written for the caller. Anything else that escapes is a bug."""


class LddError(Exception):
    """Names a cause and its repair. Shown as it is, with no traceback."""


class RuleViolation(LddError):
    """A refused move. Nothing was changed, and the player may try again."""

    def __init__(self, field: str, rule: str, repair: str) -> None:
        super().__init__(field, rule, repair)
        self.field, self.rule, self.repair = field, rule, repair

    def __str__(self) -> str:
        return f"{self.field}: {self.rule}. {self.repair}."


class StoreError(LddError):
    """The store could not be read or written."""
