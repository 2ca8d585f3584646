"""What a player may send in a dialogue, whether it is the calling agent or the configured model."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from ldd_mcp.arguments import Arguments, Id, Text

MAX_ITEMS = 200
# Kept low, since a small model at temperature 0 repeats items until the list is full.
_MODEL_ITEMS = 12

ItemId = Annotated[Id, AfterValidator(str.lower)]


def _text_of(value: Any) -> Any:
    return value["text"] if isinstance(value, dict) and set(value) == {"text"} else value


#: A sentence, which may also come in the shape of a position.
Sentence = Annotated[Text, BeforeValidator(_text_of)]


def _position_of(value: Any) -> Any:
    is_sentence = isinstance(value, str) and not value.lstrip().startswith("{")
    return {"text": value} if is_sentence else value


class StatedPosition(Arguments):
    text: Text
    refines: ItemId | None = None
    contradicts: tuple[ItemId, ...] = Field((), max_length=MAX_ITEMS)
    reason: Text | None = None


class DialogueMove(Arguments):
    """One turn: what the person said, with what the caller made of it."""

    message: Text = Field(description="What the person said")
    dialogue_id: Id | None = None
    topic: Text | None = None
    positions: tuple[Annotated[StatedPosition, BeforeValidator(_position_of)], ...] = Field(
        (),
        max_length=MAX_ITEMS,
        description="Their claims; links take earlier ids",
    )
    assumptions: tuple[Sentence, ...] = Field((), max_length=MAX_ITEMS)
    resolves: tuple[ItemId, ...] = Field(
        (), max_length=MAX_ITEMS, description="Ids resolved, withdrawn or examined"
    )
    question: Text | None = Field(None, description="What you last asked")
    summary: Text | None = None
    mode: Literal["refereed", "auto"] = "refereed"
    close: bool = False
    compact: bool = Field(False, description="No prompt")


class Extraction(Arguments):
    """The model's first stage: what one message holds."""

    positions: tuple[Sentence, ...] = Field(max_length=_MODEL_ITEMS)
    assumptions: tuple[Sentence, ...] = Field((), max_length=_MODEL_ITEMS)
    resolves: tuple[ItemId, ...] = Field((), max_length=_MODEL_ITEMS)


class Link(Arguments):
    new: ItemId
    earlier: ItemId
    relation: Literal["contradicts", "refines", "restates", "compatible"]
    reason: Text | None = None


class Comparison(Arguments):
    """The model's second stage: how the new positions bear on the earlier ones."""

    links: tuple[Link, ...] = Field(max_length=_MODEL_ITEMS)
