"""Each stage's prompt, from the skill's text and the state as it is now."""

from ldd_mcp import guides
from ldd_mcp.dialogue import view
from ldd_mcp.dialogue.state import Dialogue
from ldd_mcp.dialogue.view import Cost
from ldd_mcp.text import compact_json


def stage(name: str, **values: object) -> str:
    return guides.fill(guides.sections("socratic-dialogue/references/stages.md")[name], **values)


def with_state(name: str, dialogue: Dialogue, room: int, cost: Cost, **extra: str) -> str:
    """A stage's prompt, with as much of the state as keeps the whole within `room`."""
    room -= cost(stage(name, state=""))
    return stage(name, state=compact_json(view.state(dialogue, room, cost, **extra)))
