"""What a player may send in a dialogue, be it the calling agent or the configured model."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from ldd_mcp.arguments import Arguments, Id, Text

MAX_ITEMS = 200
# Low, since a small model at temperature 0 repeats itself for as long as its schema allows.
_MODEL_ITEMS = 12

Ref = Annotated[Id, AfterValidator(str.lower)]


def _text_of(value: Any) -> Any:
    return value["text"] if isinstance(value, dict) and set(value) == {"text"} else value


#: A sentence, which may also come in the shape of a position.
Sentence = Annotated[Text, BeforeValidator(_text_of)]


def _position_of(value: Any) -> Any:
    is_sentence = isinstance(value, str) and not value.lstrip().startswith("{")
    return {"text": value} if is_sentence else value


class Stated(Arguments):
    text: Text
    refines: Ref | None = None
    contradicts: tuple[Ref, ...] = Field((), max_length=MAX_ITEMS)
    reason: Text | None = None


class Move(Arguments):
    """One turn: what the person said, with what the caller made of it."""

    message: Text = Field(description="What the person said")
    dialogue_id: Id | None = None
    topic: Text | None = None
    positions: tuple[Annotated[Stated, BeforeValidator(_position_of)], ...] = Field(
        (),
        max_length=MAX_ITEMS,
        description="Their claims in it; refines and contradicts take earlier ids",
    )
    assumptions: tuple[Sentence, ...] = Field((), max_length=MAX_ITEMS)
    resolves: tuple[Ref, ...] = Field(
        (), max_length=MAX_ITEMS, description="Ids now resolved, withdrawn or examined"
    )
    question: Text | None = Field(None, description="What you last asked")
    summary: Text | None = Field(None, description="After summary_due")
    mode: Literal["refereed", "auto"] = "refereed"
    close: bool = False


class Extraction(Arguments):
    """The model's first stage: what one message holds."""

    positions: tuple[Sentence, ...] = Field(max_length=_MODEL_ITEMS)
    assumptions: tuple[Sentence, ...] = Field((), max_length=_MODEL_ITEMS)
    resolves: tuple[Ref, ...] = Field((), max_length=_MODEL_ITEMS)


class Link(Arguments):
    new: Ref
    earlier: Ref
    relation: Literal["contradicts", "refines", "restates", "compatible"]
    reason: Text | None = None


class Comparison(Arguments):
    """The model's second stage: how the new positions bear on the earlier ones."""

    links: tuple[Link, ...] = Field(max_length=_MODEL_ITEMS)
