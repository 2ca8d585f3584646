"""The moves of a debate, as any player sends them."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from ldd_mcp.arguments import Arguments, Id, Note, Text, Verbatim

MAX_CLAIMS = 50

Side = Literal["A", "B"]
Stance = Literal["refute", "concede"]
Outcome = Literal["convinced", "crux", "continue"]
Mode = Literal["refereed", "auto"]

_NOTHING = frozenset({"", "none", "null", "n/a", "no", "false", "no concession", "no crux"})


def _unless_nothing(value: Any) -> Any:
    # Models write "none" where they mean to leave a field out, and that must not end a debate.
    if value is False or (isinstance(value, str) and value.strip(" .…-").lower() in _NOTHING):
        return None
    return value


Remark = Annotated[Note | None, BeforeValidator(_unless_nothing)]


class Answer(Arguments):
    point: Id
    stance: Stance
    text: Text
    source: Remark = None
    quote: Verbatim | None = None


class Claim(Arguments):
    text: Text
    source: Remark = Field(None, description="path[:line]")
    quote: Verbatim | None = None


class Turn(Arguments):
    steelman: Note | None = None
    answers: Annotated[tuple[Answer, ...], Field(max_length=2 * MAX_CLAIMS)] = ()
    claims: Annotated[tuple[Claim, ...], Field(max_length=MAX_CLAIMS)] = ()
    concession: Remark = Field(None, description="Gives up the side. Name the claim that did it")
    crux: Remark = None


class Ruling(Arguments):
    outcome: Outcome
    grounds: Text
    winner: Annotated[Side | None, BeforeValidator(_unless_nothing)] = None
    crux: Remark = None
    recommendation: Remark = Field(None, description="Give one with a crux")
