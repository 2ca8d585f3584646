"""How the terminal shows a dialogue's parts."""

from ldd_mcp.cli.socratic.terminal import Screen
from ldd_mcp.dialogue.report import assumption_status, position_status
from ldd_mcp.dialogue.state import Contradiction, Dialogue, Exchange
from ldd_mcp.text import one_line, pluralize

_RECAP = 2


def positions(screen: Screen, dialogue: Dialogue) -> None:
    for position in dialogue.positions:
        line = f"{position.id}  {one_line(position.text)} ({position_status(position)})"
        screen.show(line, "" if position.live else "dim", indent=2)
    if not dialogue.positions:
        screen.show("No positions yet.", indent=2)


def assumptions(screen: Screen, dialogue: Dialogue) -> None:
    for assumption in dialogue.assumptions:
        line = f"{assumption.id}  {one_line(assumption.text)} ({assumption_status(assumption)})"
        screen.show(line, "dim" if assumption.examined or assumption.withdrawn else "", indent=2)
    if not dialogue.assumptions:
        screen.show("No assumptions yet.", indent=2)


def contradictions(screen: Screen, dialogue: Dialogue) -> None:
    for found in dialogue.contradictions:
        _contradiction(screen, dialogue, found)
    if not dialogue.contradictions:
        screen.show("No contradictions yet.", indent=2)


def summary(screen: Screen, dialogue: Dialogue) -> None:
    latest = dialogue.summaries[-1]
    screen.show(label=f"Summary after turn {latest.turn}", indent=2)
    screen.show(latest.text, indent=2)


def changes(screen: Screen, before: Dialogue, after: Dialogue) -> None:
    """What a turn did to the record, apart from adding to it."""
    for old, new in zip(before.positions, after.positions, strict=False):
        if old.live and not new.live:
            fate = f"refined into {new.replaced_by}" if new.replaced_by else "withdrawn"
            text = one_line(after.position(new.replaced_by or old.id).text, 200)
            screen.show(f"Position {old.id} is {fate}: {text}", "dim", indent=2)
    for was, now in zip(before.contradictions, after.contradictions, strict=False):
        if was != now:
            screen.show(f"Contradiction {now.id} is resolved.", "green", indent=2)
    for found in after.contradictions[len(before.contradictions) :]:
        _contradiction(screen, after, found)
    for earlier, later in after.possible_contradictions:
        line = f"Position {later.id} seems to negate {earlier.id}: {one_line(earlier.text, 200)}"
        screen.show(line, "magenta", indent=2)
    if len(after.summaries) > len(before.summaries):
        screen.show()
        summary(screen, after)
    if after.compressed and after.compressed != before.compressed:
        line = f"Turns 1 to {after.compressed.turn} now reach the model as a summary. All are kept."
        screen.show(line, "dim", indent=2)


def question(screen: Screen, turn: Exchange) -> None:
    for note in turn.notes:
        screen.show(f"Note: {note}", "yellow", indent=2)
    if turn.question:
        screen.show()
        screen.show(turn.question, "cyan", label="Socrates: ")


def recap(screen: Screen, dialogue: Dialogue) -> None:
    about = f" on {one_line(dialogue.topic, 200)}" if dialogue.topic else ""
    screen.show(f"Dialogue {dialogue.id}{about}: {size_summary(dialogue)}.", "bold")
    for turn in dialogue.turns[-_RECAP:]:
        screen.show()
        screen.show(one_line(turn.message, 600), label="You: ")
        question(screen, turn)


def size_summary(dialogue: Dialogue) -> str:
    return (
        f"{pluralize(dialogue.turn, 'turn')}, {pluralize(len(dialogue.live), 'position')}, "
        f"{pluralize(len(dialogue.unresolved), 'open contradiction')}"
    )


def _contradiction(screen: Screen, dialogue: Dialogue, found: Contradiction) -> None:
    state = f"resolved: {found.resolution}" if found.resolution else "unresolved"
    style = "dim" if found.resolution else "magenta"
    screen.show(f"Contradiction {found.id} ({state})", style, indent=2)
    for side in map(dialogue.position, (found.earlier, found.later)):
        screen.show(f"{side.id}  {one_line(side.text)} (turn {side.turn})", indent=4)
    if found.reason:
        screen.show(one_line(found.reason), "dim", indent=4)
