"""A dialogue as Markdown: every turn, then where the reasoning stands."""

import re

from ldd_mcp.dialogue.record_format import from_record
from ldd_mcp.dialogue.state import Assumption, Contradiction, Dialogue, Position
from ldd_mcp.store.records import Record
from ldd_mcp.text import escape_markdown, one_line, pluralize, printable

_HEADING = re.compile(r"^( {0,3})(?=#|=+ *$|-+ *$)", re.MULTILINE)


def markdown(record: Record) -> str:
    dialogue = from_record(record)
    blocks = [
        f"# {_inline(dialogue.topic or record.title)}",
        f"Socratic dialogue {_inline(record.id)}, begun {record.opened_at[:10]}: "
        f"{pluralize(dialogue.turn, 'turn')}, {dialogue.state}.",
        "## Transcript",
        *_transcript(dialogue),
        "## Dialectical appendix",
        "### Positions",
        _list([f"**{p.id}** ({position_status(p)}) {_inline(p.text)}" for p in dialogue.positions]),
        "### Contradictions",
        _list([_contradiction(dialogue, found) for found in dialogue.contradictions]),
        "### Assumptions",
        _list([_assumption(assumption) for assumption in dialogue.assumptions]),
    ]
    for summary in dialogue.summaries:
        blocks += [f"### Summary after turn {summary.turn}", _quotation(summary.text)]
    return printable("\n\n".join(blocks)) + "\n"


def position_status(position: Position) -> str:
    """When a position was taken, and what became of it."""
    if position.replaced_by:
        return f"turn {position.turn}, refined into {position.replaced_by}"
    return f"turn {position.turn}, {'withdrawn' if position.withdrawn else 'held'}"


def assumption_status(assumption: Assumption) -> str:
    """When an assumption came up, and what became of it."""
    if assumption.withdrawn:
        return f"turn {assumption.turn}, withdrawn with its position"
    return f"turn {assumption.turn}, {'examined' if assumption.examined else 'unexamined'}"


def _transcript(dialogue: Dialogue) -> list[str]:
    blocks = ["**Socrates**", _quotation(dialogue.opening)] if dialogue.opening else []
    for turn in dialogue.turns:
        blocks += [f"### Turn {turn.number}", "**You**", _quotation(turn.message)]
        blocks += [f"Note: {_inline(note)}" for note in turn.notes]
        if turn.question:
            blocks += ["**Socrates**", _quotation(turn.question)]
    return blocks


def _contradiction(dialogue: Dialogue, found: Contradiction) -> str:
    state = f"resolved: {_inline(found.resolution)}" if found.resolution else "unresolved"
    lines = [f"**{found.id}** (turn {found.turn}, {state}) {_inline(found.reason or '')}".rstrip()]
    for side in (found.earlier, found.later):
        lines.append(f"  - {side}: {_inline(dialogue.position(side).text)}")
    return "\n".join(lines)


def _assumption(assumption: Assumption) -> str:
    return f"**{assumption.id}** ({assumption_status(assumption)}) {_inline(assumption.text)}"


def _list(items: list[str]) -> str:
    return "\n".join(f"- {item}" for item in items) or "None."


def _inline(text: str) -> str:
    return escape_markdown(one_line(text))


def _quotation(text: str) -> str:
    lines = _HEADING.sub(r"\1\\", escape_markdown(text).strip()).split("\n")
    return "\n".join(f"> {line}".rstrip() for line in lines)
