"""Ways round a block: retiring or weakening it, waiving it on a line, or switching hooks off.

The user may have asked for any of these. So the agent is challenged, and the user is shown.
"""

from typing import TYPE_CHECKING

from ldd_mcp.hooks.call import HookCall
from ldd_mcp.text import checksum

if TYPE_CHECKING:
    from ldd_mcp.lessons.deliveries.counting import Flagged

_ADVICE = "That is for the user to decide. If you did it and they did not ask, undo it."
_WEAKENING_WORDS = {"retire", "edit", "forget", "--replaces", "log_lesson"}
_NAMED = 5


def note_blocks(call: HookCall, *, unless_known: bool = False) -> None:
    """The blocks as the user left them."""
    root = str(call.project.root)
    if unless_known and root in call.conversation.read().blocks:
        return
    blocks = _blocks(call)
    if blocks or not unless_known:
        with call.conversation.update() as state:
            state.blocks = state.blocks if unless_known else {}
            state.blocks |= {root: blocks} if blocks else {}
            state.sources = _stamp(call)


def check_blocks(call: HookCall) -> None:
    """Object to each block that was lost or changed since the last look."""
    root, stamp, state = str(call.project.root), _stamp(call), call.conversation.read()
    if root not in state.blocks or state.sources == stamp:
        return
    now, events = _blocks(call), []
    # A source that cannot be read is said in its own words.
    is_whole = not any(each.why == "skipped" and each.blocks for each in call.unchecked)
    with call.conversation.update() as state:
        for id_, then in state.blocks.get(root, {}).items() if is_whole else ():
            if id_ not in now:
                how = "turned into a warning" if id_ in call.lessons else "retired or removed"
                events.append(f"the block {id_} was {how}")
            elif now[id_] != then:
                events.append(f"the block {id_} had its trigger or requirement changed")
        if not call.settings.hooks and state.remind_once(f"hooks off {state.turn_began}"):
            events.append("`hooks = false` was set, which ends all blocks from the next message")
        state.blocks[root], state.sources = now, stamp
    _object(call, events)


def check_waivers(call: HookCall, waived: "list[Flagged]") -> None:
    if blocks := [each for each in waived if each.lesson.severity == "block"]:
        from ldd_mcp.lessons.quoting import inline

        with call.conversation.update() as state:
            new = [each for each in blocks if state.remind_once(f"waived {each.finding.key}")]
        places = ((x.lesson.id, inline(f"{x.finding.path}:{x.finding.line}", 200)) for x in new)
        _object(call, [f"the block {id_} was waived by `ldd: allow` at {at}" for id_, at in places])


def refusal(call: HookCall) -> str | None:
    """Once a turn, for one of our own commands that would retire or edit a block."""
    line = call.hook.command
    if "ldd" not in line or not (named := [id_ for id_ in _blocks(call) if id_ in line]):
        return None
    from ldd_mcp import shell

    for command in shell.parse(line).commands:
        words = {word.partition("=")[0].rpartition("/")[2] for word in command.words}
        ids = ", ".join(id_ for id_ in named if id_ in " ".join(command.words))
        if ids and words & {"ldd-mcp", "ldd_mcp"} and words & _WEAKENING_WORDS:
            with call.conversation.update() as state:
                was_refused = f"weakening {ids}" in state.refused
                state.refused.append(f"weakening {ids}")
            if not was_refused and call.conversation.remembered:
                call.notices.append(f"ldd: the agent tried to retire or change the block {ids}.")
                return (
                    f"ldd: this command was not run, because it retires or changes the block {ids}."
                    " That is for the user to decide. If they asked for it, send it again."
                )
    return None


def _object(call: HookCall, events: list[str]) -> None:
    if not events:
        return
    more = f"; and {len(events) - _NAMED:,} more" if events[_NAMED:] else ""
    sentence = f"ldd: in this turn, {'; '.join(events[:_NAMED])}{more}."
    call.notices.append(sentence)
    if call.adds_context or not call.hook.client.shows_notice(call.event):
        call.say(f"{sentence} {_ADVICE}")


def _blocks(call: HookCall) -> dict[str, int]:
    from ldd_mcp.lessons.lesson import TRIGGER_FIELDS

    return {
        each.id: checksum(ascii([getattr(each, name) for name in TRIGGER_FIELDS]))
        for each in call.lessons.values()
        if each.severity == "block"
    }


def _stamp(call: HookCall) -> int:
    """Differs if a lesson or a setting may have changed, and saves reading them if none has."""
    project = call.project
    store = project.store_path
    files = (
        store,
        store.with_name(f"{store.name}-wal"),
        project.team_lessons_path,
        project.config_path,
    )
    found = [x.stat() for x in (*files, *project.user_lessons_paths) if x.exists()]
    return checksum(ascii([(each.st_size, each.st_mtime_ns) for each in found if each.st_size]))
