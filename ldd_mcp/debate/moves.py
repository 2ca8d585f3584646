"""The moves of a debate, as any player sends them."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from ldd_mcp.arguments import Arguments, Id, Note, Text, Verbatim

MAX_CLAIMS = 50

Side = Literal["A", "B"]
Stance = Literal["refute", "concede"]
RulingOutcome = Literal["convinced", "crux", "continue"]
DebateMode = Literal["refereed", "auto", "delegated"]
Role = Literal["A", "B", "referee"]

_PLACEHOLDERS = frozenset({"", "none", "null", "n/a", "no", "false", "no concession", "no crux"})


def _none_if_placeholder(value: Any) -> Any:
    # Models write "none" where they mean to leave a field out, and that must not end a debate.
    if value is False or (isinstance(value, str) and value.strip(" .…-").lower() in _PLACEHOLDERS):
        return None
    return value


OptionalText = Annotated[Note | None, BeforeValidator(_none_if_placeholder)]


class Answer(Arguments):
    point: Id
    stance: Stance
    text: Text
    source: OptionalText = None
    quote: Verbatim | None = None


class Claim(Arguments):
    text: Text
    source: OptionalText = Field(None, description="path[:line] or run:ID")
    quote: Verbatim | None = None


class Turn(Arguments):
    steelman: Note | None = None
    answers: Annotated[tuple[Answer, ...], Field(max_length=2 * MAX_CLAIMS)] = ()
    claims: Annotated[tuple[Claim, ...], Field(max_length=MAX_CLAIMS)] = ()
    concession: OptionalText = Field(None, description="Gives up the side; name why")
    crux: OptionalText = None


class Ruling(Arguments):
    outcome: RulingOutcome
    grounds: Text
    winner: Annotated[Side | None, BeforeValidator(_none_if_placeholder)] = None
    crux: OptionalText = None
    recommendation: OptionalText = Field(None, description="Give one with a crux")
