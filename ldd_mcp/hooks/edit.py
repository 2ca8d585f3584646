"""The edit hook: the lessons whose triggers fire on the lines that an edit tool just added."""

from __future__ import annotations

from ldd_mcp.hooks import telling, turns
from ldd_mcp.hooks.conversation import digest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path

    from ldd_mcp.hooks.call import HookCall
    from ldd_mcp.hooks.conversation import State
    from ldd_mcp.lessons.triggers.scanner import Scanner
    from ldd_mcp.lessons.triggers.trigger import Finding

_HEADING = (
    "ldd: your edit matches project lessons. Fix each line that breaks one now, unless the user "
    "asked otherwise."
)
#: Characters of the turn's allowance that are left for `stop`, if it will have lessons to tell.
_RESERVED = 400
_REMEMBERED_FILES, _REMEMBERED_LINES = 200, 1000


class _EditedFile:
    def __init__(self, root: Path, path: str, added: list[tuple[int, str]]) -> None:
        self.root, self.path, self.added = root, path, added
        #: Digests of the lines that earlier edits in this conversation added.
        self.earlier: set[int] = set()


def message(call: HookCall) -> str | None:
    files = _edited_files(call)
    if not files:
        return None
    with call.conversation.update() as state:
        _remember(call, state, files)
    lessons = call.triggered_on("edit")
    if not lessons:
        return None

    from ldd_mcp.hooks import flagged

    flags = []
    with flagged.scanning(call, lessons) as scanner:
        for file in files:
            flags += flagged.flags_of(call, file.root, _scan(call, scanner, file))
    if not flags and not scanner.broken:
        return None

    with call.conversation.update() as state:
        told = telling.told(call, state)
        groups = flagged.by_lesson(call, state, (flag for flag in flags if flag.key not in told))
        room = telling.TURN_CHARACTERS - telling.spent(call, state) - len(_HEADING)
        if len(groups) > call.settings.hook_lessons or flagged.fitting(groups, room) != groups:
            groups = flagged.fitting(groups[: call.settings.hook_lessons], room - _RESERVED)
        lines = [_HEADING, *flagged.describe(groups)] if groups else []
        if broken := [each for each in scanner.broken if state.remind_once(f"broken {each}")]:
            lines.append(_skipped(broken))
        text = "\n".join(lines)
        shown = [flag for group in groups for flag in group]
        telling.mark(call, state, (flag.key for flag in shown), len(text))
        told = telling.told(call, state)
        for flag in (each for each in flags if each.key not in told):
            paths = state.held_back.setdefault(str(flag.root), [])
            paths[:] = list(dict.fromkeys([*paths, flag.findings[0].path]))[-_REMEMBERED_FILES:]
    if text:
        flagged.log_flags(call, text, shown)
    return text


def _edited_files(call: HookCall) -> list[_EditedFile]:
    """Those in one of the project's worktrees."""
    files = []
    for edit in call.hook.edits:
        if worktree := call.project.worktree_of(edit.path):
            path = edit.path.resolve().relative_to(worktree.root).as_posix()
            files.append(_EditedFile(worktree.root, path, edit.added))
    return files


def _remember(call: HookCall, state: State, files: list[_EditedFile]) -> None:
    is_first_event = not state.turns
    turns.note_work(call, state)
    for file in files:
        if is_first_event and (file.root / file.path).exists():
            saved = (file.root / file.path).stat().st_mtime
            state.turns[0][0] = min(state.turns[0][0], saved)
        edited = state.edited.setdefault(str(file.root), {})
        file.earlier = set(earlier := edited.pop(file.path, []))
        added = [digest(text) for _, text in file.added[:_REMEMBERED_LINES]]
        edited[file.path] = (earlier + added)[-_REMEMBERED_LINES:]
        if len(edited) > _REMEMBERED_FILES:
            del edited[next(iter(edited))]


def _scan(call: HookCall, scanner: Scanner, file: _EditedFile) -> list[Finding]:
    """An earlier edit to the same file may hold the line that `unless` looks for."""
    findings = scanner.scan_file(file.path, file.added)
    if not file.earlier or not any(call.lessons[each.lesson_id].unless for each in findings):
        return findings
    from ldd_mcp.diff.changes import file_lines

    earlier = [
        line for line in file_lines(file.root / file.path) if digest(line[1]) in file.earlier
    ]
    firing = {each.lesson_id for each in scanner.scan_file(file.path, earlier + file.added)}
    return [each for each in findings if each.lesson_id in firing or scanner.out_of_time]


def _skipped(lesson_ids: list[str]) -> str:
    named = ", ".join(lesson_ids[:3]) + (" and others" if lesson_ids[3:] else "")
    return f"ldd: the trigger of {named} is invalid or too slow. `ldd-mcp doctor` says more."
