"""The stop hook: triggers on all that the conversation added, and chains left with no outcome."""

from __future__ import annotations

from ldd_mcp.hooks import faults, telling, turns
from ldd_mcp.hooks.conversation import STOPPED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ldd_mcp.hooks.call import HookCall
    from ldd_mcp.hooks.flagged import Flag

_HEADING = (
    "ldd: lines that you added match project lessons. Before you finish, fix each that breaks one, "
    "unless the user asked otherwise."
)
#: A turn that changed more files than this is no ordinary one, and each earns more characters.
_ORDINARY_FILES, _CHARACTERS_A_FILE = 3, 250
_MOST_CHARACTERS = 6000
#: Lessons that did not fit are named, up to this many, where `review` would not list them.
_NAMED = 8
_TRANSCRIPT_TAIL = 2_000_000


def message(call: HookCall) -> str | None:
    with call.conversation.update() as state:
        if not state.turns and call.triggered_on("edit"):
            state.open_turn(_last_prompt_time(call))
        turns.note_work(call, state)
        has_catches = bool(state.catches)
    parts = []
    if has_catches:
        call.after_reply.append(lambda: _judge_catches(call))
    # A message here costs the agent another turn, so it never gets two in a row.
    if not call.hook.stop_active and not call.hook.interrupted:
        for part in (_flagged_lines, _unfinished_chains):
            with faults.contained(call.event):
                parts.append(part(call))
    text = "\n\n".join(filter(None, parts))
    if not text:
        with call.conversation.update() as state:
            state.phase, state.spent = STOPPED, {}
    return text


def _flagged_lines(call: HookCall) -> str:
    lessons = call.triggered_on("edit")
    if not lessons:
        return ""
    from ldd_mcp.hooks import flagged
    from ldd_mcp.hooks.own_work import held_back_changes, is_all_uncommitted, own_changes

    flags: list[Flag] = []
    elsewhere: list[Flag] = []
    files: set[str] = set()
    # What was found before git failed, or ran out of time, is still worth telling.
    with flagged.scanning(call, lessons) as scanner, faults.contained(call.event):
        for change in own_changes(call):
            files.add(change.path)
            findings = scanner.scan_file(change.path, change.lines)
            flags += flagged.flags_of(call, call.project.root, findings)
            if scanner.out_of_time:
                break
        for root, change in held_back_changes(call, files):
            elsewhere += flagged.flags_of(call, root, scanner.scan_file(change.path, change.lines))

    with call.conversation.update() as state:
        told = telling.told(call, state)
        # A lesson that blocks is told here once more, even if the edit hook has told it.
        due = [
            flag
            for flag in flags + elsewhere
            if flag.key not in told or (flag.blocks and f"stop {flag.key}" not in state.reminded)
        ]
        groups = flagged.by_lesson(call, state, due)
        if not groups:
            return ""
        room = telling.TURN_CHARACTERS - telling.spent(call, state) - len(_HEADING)
        room = min(
            room + _CHARACTERS_A_FILE * max(len(files) - _ORDINARY_FILES, 0), _MOST_CHARACTERS
        )
        shown, more = flagged.fitting(groups, room), ""
        if len(shown) < len(groups):
            in_review = not elsewhere and is_all_uncommitted(call, state)
            room -= len(_more(groups[1:], in_review))
            blocking = flagged.fitting(
                [each for each in groups if each[0].blocks], _MOST_CHARACTERS
            )
            shown = max(flagged.fitting(groups, room), blocking, key=len)
            more = _more(groups[len(shown) :], in_review)
        text = "\n".join([_HEADING, *flagged.describe(shown)]) + more
        flags = [flag for group in shown for flag in group]
        state.reminded += [f"stop {flag.key}" for flag in flags if flag.blocks]
        telling.mark(call, state, (flag.key for flag in flags), len(text))
    flagged.log_flags(call, text, flags)
    return text


def _more(groups: list[list[Flag]], in_review: bool) -> str:
    """How to find the lessons that did not fit. They stay untold, so the next stop tells them."""
    if not groups:
        return ""
    if in_review:
        return f"\nAnd {len(groups):,} more: `ldd-mcp review` lists them."
    named = ", ".join(f"{group[0].lesson.id} at {group[0].place}" for group in groups[:_NAMED])
    others = " and others" if groups[_NAMED:] else ""
    return f"\nAnd {len(groups):,} more, which `ldd-mcp show ID` gives: {named}{others}."


def _unfinished_chains(call: HookCall) -> str:
    if not call.has_store or not call.hook.transcript:
        return ""
    with call.store().read() as db:
        if not db.execute("SELECT 1 FROM records WHERE kind = 'chain' LIMIT 1").fetchone():
            return ""
    from ldd_mcp.hooks.chains_worked_on import chains_worked_on

    if not (chain_ids := chains_worked_on(call.hook)):
        return ""
    from ldd_mcp.hooks.unfinished_chains import reminder

    text = reminder(call, chain_ids)
    telling.log_message(call, "chains", text, ())
    return text


def _judge_catches(call: HookCall) -> None:
    from ldd_mcp.hooks.command import COMMAND_PLACE
    from ldd_mcp.lessons.deliveries import catches, log
    from ldd_mcp.lessons.deliveries.entries import MENDED, Catch

    with call.conversation.update() as state:
        # A command that was sent again has left this list already.
        refused = [key for key in state.catches if f" {COMMAND_PLACE}" in key]
        not_resent = {state.catches.pop(key) for key in refused}
        ids = set(state.catches.values())
    if not_resent:
        log.set_outcome(call.project, not_resent, MENDED)
    ours = [each for each in log.read(call.project) if each.id in ids and isinstance(each, Catch)]
    catches.judge(call.project, ours, call.lessons)


def _last_prompt_time(call: HookCall) -> float:
    """For a conversation in which no other hook ran. With no such time, nothing is the agent's."""
    from datetime import datetime

    entries = call.hook.client.entries(call.hook.transcript, last_bytes=_TRANSCRIPT_TAIL)
    times = [entry.time for entry in entries if entry.kind == "user"]
    try:
        return min(datetime.fromisoformat(times[-1]).timestamp(), call.now)
    except (IndexError, ValueError, OverflowError):
        return call.now
