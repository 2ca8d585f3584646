"""The start hook: the brief, and where work stands, for an agent that is new or was compacted."""

from __future__ import annotations

from ldd_mcp.hooks import faults, telling, turns
from ldd_mcp.hooks.conversation import STOPPED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ldd_mcp.hooks.call import HookCall
    from ldd_mcp.lessons.lesson import Lesson

#: Whether a chain is open, or there are enough chains for a verdict on calibration.
_CHAINS_TO_DESCRIBE = """SELECT
    EXISTS (SELECT 1 FROM records WHERE state = 'open' AND +kind = 'chain')
    OR EXISTS (SELECT 1 FROM records WHERE kind = 'chain' LIMIT 1 OFFSET ?)"""


def message(call: HookCall) -> str | None:
    with call.conversation.update() as state:
        is_first_event = not state.turns
        after_the_user = is_first_event or state.phase == STOPPED
        if after_the_user:
            turns.begin(call, state)
        if not call.hook.resumed:
            state.told.pop(call.audience, None)
    if is_first_event:
        call.after_reply.append(call.conversation.remove_old_ones)
    if after_the_user:
        turns.snapshot(call)

    loss = chains = brief = ""
    with faults.contained(call.event):
        loss = _loss_notice(call)
    with faults.contained(call.event):
        chains = _chains(call)
        telling.log_message(call, "chains", chains, ())
    with faults.contained(call.event):
        brief = tell_brief(call, call.hook.client.context_limit - len(loss + chains) - 4)
    return "\n\n".join(filter(None, (loss, brief, chains)))


def tell_brief(call: HookCall, room: int) -> str:
    """The brief, less what the agent has already."""
    if not call.lessons:
        return ""
    from ldd_mcp.lessons.brief import compose

    lessons, events = list(call.lessons.values()), call.hook.client.hooks
    in_files = _in_instruction_files(call, lessons)
    budget = min(call.settings.brief_characters, room)
    with call.conversation.update() as state:
        known = telling.lessons_told(call, state)
        unloaded = [
            each for each in lessons if each.id not in in_files and not call.client_has(each)
        ]
        routes = {"by_topics": "prompt" in events, "by_triggers": "edit" in events}
        brief = compose(unloaded, budget, **routes)
        # A resumed conversation still has its earlier brief, and needs only what is new.
        if known:
            brief = compose([each for each in brief.held if each.id not in known], budget, **routes)
        held = [lesson.id for lesson in brief.held]
        telling.mark(call, state, map(telling.key, [*held, *in_files]), 0)
    telling.log_message(call, "brief", brief.text, held)
    return brief.text


def _in_instruction_files(call: HookCall, lessons: list[Lesson]) -> set[str]:
    """The lessons that `brief --write` put, as they read now, in a file that the client loads."""
    from ldd_mcp.lessons.brief_block import lessons_in_blocks

    names = [name for name in call.hook.client.instruction_files if "*" not in name]
    return lessons_in_blocks([call.project.root / name for name in names], lessons)


def _loss_notice(call: HookCall) -> str:
    git_folder = call.project.git_folder
    if git_folder is None or not (git_folder / "ldd-mcp").is_dir():
        return ""
    from ldd_mcp.store.copies import loss_notice

    notice = loss_notice(call.project)
    return f"ldd: {notice}" if notice else ""


def _chains(call: HookCall) -> str:
    if not call.has_store:
        return ""
    with call.store().read() as db:
        # Importing the chain package would slow a hook that has nothing to say.
        if not db.execute(_CHAINS_TO_DESCRIBE, (call.settings.min_outcomes - 1,)).fetchone()[0]:
            return ""
        from ldd_mcp.hooks import open_chains

        return open_chains.describe(call, db)
