"""The stop hook: sends the agent back for what is still owed, or gives the user the receipt."""

from pathlib import Path

from ldd_mcp.diff.change import Change
from ldd_mcp.diff.file_kinds import is_own_file
from ldd_mcp.hooks import chains, findings, guard, requirements
from ldd_mcp.hooks.call import HookCall
from ldd_mcp.hooks.work import Work
from ldd_mcp.lessons.deliveries import counting, interruptions
from ldd_mcp.text import checksum

_HEADING = (
    "ldd: lines that you added match project lessons. Before you finish, fix each that breaks one, "
    "unless the user asked otherwise."
)


def answer(call: HookCall) -> None:
    state = call.conversation.read()
    roots = dict.fromkeys([call.project.root, *filter(Path.is_dir, map(Path, state.marks))])
    works = {root: Work(call.conversation, root) for root in roots}
    for work in works.values():
        with call.checking():
            work.collect(state.running_since, call.hook)
    with call.checking():
        guard.check_blocks(call)
    waiting = []
    with call.contained():
        waiting = chains.without_outcome(call)
    content = [*(work.tree for work in works.values()), *(chain.id for chain in waiting)]
    counted = (call.store, call.conversation.id, f"{checksum(' '.join(content)):x}")
    call.after_reply.append(lambda: interruptions.stopped(*counted))
    call.after_reply.append(lambda: counting.judge(call.store, call.lessons, call.conversation.id))

    # A message here costs the agent another turn, so it never gets two in a row.
    if not (state.was_sent_back or call.hook.stop_active or call.hook.interrupted):
        changed = _own_changes(call, works)
        with call.checking():
            call.say(requirements.at_stop(call, changed.get(call.project.root, ())))
        for_requirements = len(call.parts)
        with call.checking():
            call.say(reminder := chains.reminder(call, waiting))
            call.count("chains", reminder)
            for root, work in works.items():
                changed[root] = [*changed.get(root, ()), *work.left]
            found = [x for root in changed for x in findings.in_changes(call, root, changed[root])]
            findings.tell(call, _HEADING, found)
        if call.parts[for_requirements:]:
            call.after_reply.append(lambda: interruptions.sent_back(*counted))

    with call.conversation.update() as state:
        touched = state.touched
        if call.parts:
            state.was_sent_back = True
        else:
            state.end_turn()
    if not call.parts:
        with call.contained():
            _receipt(call, touched)


def _own_changes(call: HookCall, works: dict[Path, Work]) -> dict[Path, list[Change]]:
    changed: dict[Path, list[Change]] = {}
    if any(lesson.is_checked for lesson in call.lessons.values()):
        for root, written in call.conversation.written().items():
            if root.is_dir():
                with call.checking():
                    work = works.get(root) or Work(call.conversation, root)
                    changed[root] = list(work.own_changes(written))
    return changed


def _receipt(call: HookCall, touched: dict[str, list[str]]) -> None:
    phrases = requirements.let_through(call)
    if not call.settings.receipt or not call.hook.client.shows_notice(call.event):
        return
    if touched:
        from ldd_mcp.runs import receipt

        roots = [
            Path(folder)
            for folder, paths in touched.items()
            if any(receipt.is_code(path) and not is_own_file(path) for path in paths)
        ]
        if roots := list(filter(Path.is_dir, roots)):
            root = call.project.root if call.project.root in roots else roots[-1]
            phrases.insert(0, receipt.line(call.store, root))
    if phrases:
        call.notices.insert(0, f"ldd: {'; '.join(phrases)}.")
