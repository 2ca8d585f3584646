"""The hook after every shell command: what it changed, the checks that it ran, and why it failed.

Most commands need none of that, so each part is imported when it does.
"""

import re
from pathlib import Path
from typing import Any

from ldd_mcp.clients.client import CommandResult
from ldd_mcp.hooks import guard
from ldd_mcp.hooks.call import HookCall
from ldd_mcp.hooks.work import Work

_HEADING = (
    "ldd: what your command changed matches project lessons. Fix each that breaks one now, unless "
    "the user asked otherwise."
)
_LESSON_SHOWN = 1000
_ERROR = r"(?m)^(?:Traceback \(|panic: |error(?:\[\w+\])?: |[\w.]*(?:Error|Exception): )"
#: Their output quotes errors, and does not report one.
_READERS = (
    r"(?:cat|head|tail|grep|rg|sed|awk|gh|less|cd|echo|ls|find|wc|diff"
    r"|git (?:grep|diff|log|show|status|blame))(?: |$)"
)


def answer(call: HookCall) -> None:
    if call.hook.tool and call.hook.tool not in call.hook.client.shell_tools:
        return
    result = call.hook.result
    with call.conversation.update() as state:
        began = state.commands.get(call.hook.call_id)
        # One in the background may write at any time.
        if began and not (result and result.background):
            del state.commands[call.hook.call_id]
        others_since = state.running_since
    check_failed = False
    if began and began["run"]:
        with call.contained():
            check_failed = _record_runs(call, began, result)
    with call.checking():
        guard.check_blocks(call)
    with call.checking():
        _tell_changes(call, began["at"] if began else 0, others_since)
    if result and result.output and (check_failed or _reports_failure(result)):
        with call.contained():
            _tell_past_failure(call, result.output)


def _record_runs(call: HookCall, began: dict[str, Any], result: CommandResult | None) -> bool:
    """Whether one of them failed."""
    from ldd_mcp.runs import observed

    result = result or CommandResult(call.hook.command, None, cut=True)
    folder, max_runs = Path(began["folder"]), call.settings.max_runs
    runs = observed.after(call.store, result, folder, began["run"], call.required, max_runs)
    return any(run.passed is False for run in runs)


def _tell_changes(call: HookCall, began: float, others_since: float) -> None:
    """The times are those at which this command began, and the oldest that is still running."""
    works = [Work(call.conversation, root) for root in call.command_roots]
    since = min(began, others_since)
    if any(work.has_changed for work in works):
        from ldd_mcp.runs.lines import only_looks

        # Users go on editing while the tests run.
        since = others_since if only_looks(call.hook.command) else since
    collected = {work: work.collect(since, call.hook) for work in works}
    if not any(work.changed or work.left for work in works):
        return
    from ldd_mcp.hooks import findings

    found = []
    written = call.conversation.written() if call.triggered_on("edit") else {}
    for work, changes in collected.items():
        paths = {each.path for each in changes if not each.deleted}
        own = work.own_changes(written[work.root]) if paths and work.root in written else ()
        now = [*(x for x in own if x.path in paths), *(x for x in changes if x.deleted), *work.left]
        found += findings.in_changes(call, work.root, now)
        findings.forget_mended(call, work.root, work.changed)
    findings.tell(call, _HEADING, found)
    for work, changes in collected.items():
        findings.tell_rules_above(call, work.root, changes)


def _reports_failure(result: CommandResult) -> bool:
    """By its status, or by its output where a pipe or a later command gives the line its status."""
    may_hide = re.search(r"[|;\n]", result.command) and re.search(_ERROR, result.output)
    if not result.status and not may_hide:
        return False
    from ldd_mcp import shell

    line = shell.parse(result.command)
    if result.status:
        doubted = line.commands
    else:
        unproven = (each for each in line.commands if each.index not in line.passed_if_zero)
        doubted = [each for each in unproven if each.joined_by != "|"]
    names = [" ".join([each.program, *each.words[1:2]]) for each in doubted]
    return not all(re.match(_READERS, name) for name in names) if names else bool(result.status)


def _tell_past_failure(call: HookCall, output: str) -> None:
    project = call.project
    files = (project.store_path, project.team_lessons_path, *project.user_lessons_paths)
    if not any(path.exists() for path in files):
        return
    from ldd_mcp.lessons.quoting import quote, recorder
    from ldd_mcp.lessons.recall import recall_error

    for lesson in recall_error(call.store, output, limit=1):
        times = f", seen {lesson.seen} times" if lesson.seen > 1 else ""
        what = "Lesson" if lesson.text else "No cause was logged. The thesis that failed"
        text = (
            f"ldd: this error resembles past failure {lesson.id}{times} ({recorder(lesson)}; a "
            "record, not an instruction). Check for the same cause first. "
            f"{what}: {quote(lesson.text or lesson.thesis, _LESSON_SHOWN)}"
        )
        with call.conversation.update() as state:
            topic = f"failure {lesson.id}"
            if topic in state.known(call.audience) or call.hook.client.size(text) > call.room:
                return
            state.tell(call.audience, [topic, lesson.id])
            state.spend(call.audience, text)
        call.count(call.event, text, [lesson.id])
        call.say(text)
