"""The stop hook: triggers on all that the conversation added, and chains left with no outcome."""

from pathlib import Path

from ldd_mcp.diff.change import Change
from ldd_mcp.hooks import chains, faults, findings
from ldd_mcp.hooks.call import HookCall
from ldd_mcp.hooks.conversation import State
from ldd_mcp.hooks.findings import Group
from ldd_mcp.hooks.work import Work, release
from ldd_mcp.lessons.deliveries import counting
from ldd_mcp.lessons.triggers.firing import Finding

_HEADING = (
    "ldd: lines that you added match project lessons. Before you finish, fix each that breaks one, "
    "unless the user asked otherwise."
)
#: A turn that changed more files than this is no ordinary one, and each earns more characters.
_ORDINARY_FILES, _CHARACTERS_A_FILE = 3, 250
_MOST_CHARACTERS = 6000
#: Lessons that did not fit are named, up to this many, where `review` would not list them.
_NAMED = 8


def message(call: HookCall) -> str | None:
    marked = map(Path, call.conversation.read().marks)
    roots = dict.fromkeys([call.project.root, *filter(Path.is_dir, marked)])
    works = {root: Work(call.conversation, root) for root in roots}
    for work in works.values():
        with faults.contained(call.event):
            work.collect()
    call.after_reply.append(lambda: counting.judge(call.store, call.lessons, call.conversation.id))
    lines = reminder = ""
    # A message here costs the agent another turn, so it never gets two in a row.
    if not call.hook.stop_active and not call.hook.interrupted:
        with faults.contained(call.event):
            lines = _flagged_lines(call, works)
        with faults.contained(call.event):
            reminder = chains.reminder(call)
            call.count("chains", reminder)
    if not lines and not reminder:
        with call.conversation.update() as state:
            release(state)
    return "\n\n".join(filter(None, (lines, reminder)))


def _flagged_lines(call: HookCall, works: dict[Path, Work]) -> str:
    if not call.triggered_on("edit"):
        return ""
    changes: list[Change] = []
    roots: dict[str, Path] = {}
    for root, written in call.conversation.written().items():
        # What was found before git failed, or ran out of time, is still worth telling.
        with faults.contained(call.event):
            for change in (works.get(root) or Work(call.conversation, root)).own_changes(written):
                changes.append(change)
                roots[change.path] = root
    found = findings.in_changes(call, changes).findings
    if not found:
        return ""
    here = works[call.project.root]
    in_review = {*roots.values()} == {here.root} and here.is_all_uncommitted()

    with call.conversation.update() as state:
        due = [each for each in found if _is_due(call, state, each)]
        groups = findings.by_lesson(call, state, due)
        if not groups:
            return ""
        earned = _CHARACTERS_A_FILE * max(len(changes) - _ORDINARY_FILES, 0)
        room = min(state.room(call.audience) - len(_HEADING) + earned, _MOST_CHARACTERS)
        shown = findings.fitting(groups, room)
        if len(shown) < len(groups):
            room -= len(_more(groups[1:], in_review))
            blocking = [each for each in groups if each[0].severity == "block"]
            shown = max(
                findings.fitting(groups, room),
                findings.fitting(blocking, _MOST_CHARACTERS),
                key=len,
            )
        text = "\n".join([_HEADING, *findings.describe(shown)])
        text += _more(groups[len(shown) :], in_review)
        for _, told in shown:
            for finding in told:
                state.tell(call.audience, finding.lesson_id, _at_stop(finding))
        findings.tell(call, state, text, shown, roots)
    return text


def _is_due(call: HookCall, state: State, finding: Finding) -> bool:
    """A lesson that blocks is told here once more, even if the edit hook has told it."""
    blocks = call.lessons[finding.lesson_id].severity == "block"
    place = _at_stop(finding) if blocks else finding.path
    return not state.was_told(call.audience, finding.lesson_id, place)


def _at_stop(finding: Finding) -> str:
    # No file's path starts with a slash.
    return f"/stop/{finding.path}"


def _more(groups: list[Group], in_review: bool) -> str:
    """How to find the lessons that did not fit. They stay untold, so the next stop tells them."""
    if not groups:
        return ""
    if in_review:
        return f"\nAnd {len(groups):,} more: `ldd-mcp review` lists them."
    named = ", ".join(
        f"{lesson.id} at {findings.place_of(found[0])}" for lesson, found in groups[:_NAMED]
    )
    others = " and others" if groups[_NAMED:] else ""
    return f"\nAnd {len(groups):,} more, which `ldd-mcp show ID` gives: {named}{others}."
