"""The ways in which a call to a model ends without a reply that can be used."""

from ldd_mcp.errors import LddError


class ModelError(LddError):
    """The call failed. Where no subclass fits, the fault is in the endpoint or its set-up."""


class BadReply(ModelError):
    """The endpoint answered, but unusably. Asking again may help."""

    def __init__(self, message: str, reply: str = "") -> None:
        super().__init__(message)
        self.reply = reply


class ContextOverflow(ModelError):
    """The request is longer than the model can take."""


class BudgetSpent(ModelError):
    """The request would pass the token budget, so it was not sent."""


class ModelTimeout(ModelError):
    """The deadline passed."""
