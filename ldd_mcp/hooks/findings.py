"""Asking the triggers about an agent's changes, and telling it what it has not been told."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ldd_mcp.diff.change import Change, new_file, split_lines
from ldd_mcp.files import text_on_disk
from ldd_mcp.hooks import guard
from ldd_mcp.hooks.call import HookCall
from ldd_mcp.hooks.conversation import AT_STOP, State
from ldd_mcp.instructions import rules_above
from ldd_mcp.lessons.deliveries import counting
from ldd_mcp.lessons.deliveries.counting import Flagged
from ldd_mcp.lessons.quoting import defused, inline, lesson_line, shown_line, under_recorders
from ldd_mcp.masking.mask import mask
from ldd_mcp.text import clip, take_within

if TYPE_CHECKING:
    from ldd_mcp.lessons.triggers.firing import Finding, Scan

_SCAN_SECONDS, _RESCAN_SECONDS = 3.0, 1.0
_PATH_SHOWN, _LINES_SHOWN = 200, 5
#: Characters of a lesson that is told briefly, of a nested instruction file, and of a message.
_BRIEFLY, _RULES_SHOWN, _MOST = 160, 2000, 6000
_NAMED = 8
#: Breaches of one lesson in one file that are told apart, and those that are remembered in all.
_A_FILE, _REMEMBERED = 100, 5000

#: One lesson's findings.
_Group = list[Flagged]


def by_worktree(call: HookCall, changes: Iterable[Change]) -> dict[Path, list[Change]]:
    """Those in one of the project's worktrees, with their paths made relative to it."""

    def relative(path: str, root: Path) -> str:
        return Path(os.path.relpath(Path(path).resolve(), root)).as_posix()

    found: dict[Path, list[Change]] = {}
    for change in changes:
        if worktree := call.project.worktree_of(change.path):
            root = worktree.root
            moved_from = change.moved_from and relative(change.moved_from, root)
            here = change._replace(path=relative(change.path, root), moved_from=moved_from)
            found.setdefault(root, []).append(here)
    return found


def in_changes(call: HookCall, root: Path, changes: Iterable[Change]) -> list[Flagged]:
    if not (lessons := call.triggered_on("edit")):
        return []
    # A huge file must not use up the time of the others.
    changes = sorted(changes, key=lambda change: len(change.added) // 1000)
    result = call.scan(lessons, changes, _SCAN_SECONDS)
    note_unchecked(call, result)
    guard.check_waivers(call, flagged(call, root, result.waived))
    return flagged(call, root, result.findings)


def flagged(call: HookCall, root: Path, found: Iterable[Finding]) -> list[Flagged]:
    seen: Counter[tuple[str, str]] = Counter()
    kept = []
    for finding in found:
        seen[finding.lesson_id, finding.path] += 1
        if seen[finding.lesson_id, finding.path] <= _A_FILE:
            kept.append(Flagged(call.lessons[finding.lesson_id], root, finding))
    return kept


def note_unchecked(call: HookCall, result: Scan) -> None:
    """A faulty trigger is also recorded, for `doctor`."""
    call.unchecked += result.unchecked
    if broken := [(call.lessons[id_], problem) for id_, problem in result.broken.items()]:
        call.after_reply.append(lambda: counting.record_cut_offs(call.store, broken))


def tell(call: HookCall, heading: str, found: Sequence[Flagged]) -> None:
    """Those that are due: the first few lessons in full, and the others briefly."""
    is_stop = call.event == "stop"
    if not found or not (is_stop or call.settings.hook_lessons):
        return
    # Wording masks, which is too slow to do while parallel hooks wait for the lock.
    state, audience = call.conversation.read(), AT_STOP if is_stop else call.audience
    groups = _ranked(call, state, [each for each in found if _is_due(each, state, audience)])
    lines, shown = _worded(call, heading, groups, state.room(call.audience))
    if not shown:
        return
    with call.conversation.update() as state:
        # One of those may have told the same meanwhile.
        if not any(_is_due(each, state, audience) for each in shown):
            return
        for each in shown:
            told_to = state.breaches.setdefault(_breach(each), [])
            told_to[:] = {*told_to, audience, call.audience}
        state.breaches = dict(list(state.breaches.items())[-_REMEMBERED:])
        state.tell(call.audience, (each.lesson.id for each in shown))
        state.spend(call.audience, text := "\n".join(lines))
    _count(call, text, shown)
    call.say(text)


def refusal(call: HookCall, heading: str, found: Sequence[Flagged], advice: str) -> str:
    state = call.conversation.read()
    lines, shown = _worded(call, heading, _ranked(call, state, found), state.room(call.audience))
    text = "\n".join([*lines, advice])
    with call.conversation.update() as state:
        state.tell(call.audience, (each.lesson.id for each in shown))
        state.spend(call.audience, text)
    # An edit that was never written has no line to judge later.
    _count(call, text, shown, with_places=call.event == "command")
    return text


def forget_mended(call: HookCall, root: Path, changes: Iterable[Change] | None = None) -> None:
    """So that the same mistake, made again, is told again. With None, in any file."""
    paths = None if changes is None else {x for e in changes for x in (e.path, e.moved_from)}
    by_path: dict[str, dict[str, str]] = {}
    for breach in call.conversation.read().breaches:
        lesson_id, folder, path, key = breach.split("\0")
        if key and folder == str(root) and (paths is None or path in paths):
            by_path.setdefault(path, {})[breach] = lesson_id
    mended: set[str] = set()
    for path, told in list(by_path.items())[-_A_FILE:]:
        lessons = [call.lessons[id_] for id_ in set(told.values()) if id_ in call.lessons]
        whole = new_file(path, text_on_disk(root / path) or "")
        result = call.scan(lessons, [whole], _RESCAN_SECONDS)
        if not result.unchecked:
            standing = (Flagged(call.lessons[x.lesson_id], root, x) for x in result.findings)
            mended |= told.keys() - set(map(_breach, standing))
    if mended:
        with call.conversation.update() as state:
            state.breaches = {key: to for key, to in state.breaches.items() if key not in mended}


def tell_rules_above(call: HookCall, root: Path, changes: Iterable[Change]) -> None:
    """A client loads a folder's instruction file on a read there, so a new file would miss it."""
    client, looked_in = call.hook.client, set()
    for change in changes:
        folder, added = change.path.rpartition("/")[0], len(change.added)
        if not folder or folder in looked_in or change.removed or not added:
            continue
        above = list(rules_above(root, change.path, lambda name: client.loads(name, root)))
        if above and added != len(split_lines(change.text() or "")):
            continue
        looked_in.add(folder)
        for name, rules in above:
            shown = [defused(line) for line in clip(mask(rules), _RULES_SHOWN).split("\n")]
            heading = f"ldd: {inline(name, _PATH_SHOWN)} holds for your new file. It says:"
            rest = ["Read the rest there."] if len(rules) > _RULES_SHOWN else []
            text = "\n".join([heading, *(f"> {line}" for line in shown), *rest])
            with call.conversation.update() as state:
                if name not in state.known(call.audience) and client.size(text) <= call.room:
                    state.tell(call.audience, [name])
                    call.say(text)


def _is_reminder(each: Flagged) -> bool:
    return not each.lesson.proven and each.lesson.severity != "block"


def _breach(each: Flagged) -> str:
    """What is told once: a reminder anywhere, a place in each file, a pattern at each breach."""
    lesson, root, finding = each
    if _is_reminder(each):
        return f"{lesson.id}\0\0\0"
    return f"{lesson.id}\0{root}\0{finding.path}\0{finding.key if lesson.when else ''}"


def _is_due(each: Flagged, state: State, audience: str) -> bool:
    told_to = state.breaches.get(_breach(each))
    if audience != AT_STOP or each.lesson.severity == "block":
        return audience not in (told_to or ())
    # Only what nothing has told is worth a turn.
    return told_to is None and not (_is_reminder(each) and each.lesson.id in state.known(""))


def _ranked(call: HookCall, state: State, found: Iterable[Flagged]) -> list[_Group]:
    """By lesson, those that matter most first."""
    groups: dict[str, _Group] = {}
    for each in found:
        groups.setdefault(each.lesson.id, []).append(each)
    known = state.known(call.audience)

    def rank(group: _Group) -> tuple[bool, ...]:
        lesson = group[0].lesson
        return (
            lesson.severity != "block",
            not lesson.when,
            # The agent has its text already.
            lesson.id in known,
            # The request's topics and the code agree, which is the best sign that it applies.
            lesson.id not in state.prompt_lessons,
            not lesson.proven,
        )

    # Every flagged line gets one lesson before any line gets a second.
    on_line: Counter[tuple[str, int]] = Counter()
    rounds = {}
    ranked = sorted(groups.values(), key=rank)
    for (lesson, _, first), *_ in ranked:
        line = (first.path, first.line if lesson.when else 0)
        rounds[lesson.id] = 0 if lesson.severity == "block" else on_line[line]
        on_line[line] += 1
    return sorted(ranked, key=lambda group: rounds[group[0].lesson.id])


def _worded(
    call: HookCall, heading: str, groups: list[_Group], turn_room: int
) -> tuple[list[str], list[Flagged]]:
    """The message's lines, and the findings that it tells. Those that do not fit stay untold."""
    quoted: set[str] = set()
    entries = []
    for at, group in enumerate(groups[: _MOST // 50]):
        lesson = group[0].lesson
        has_room = at < call.settings.hook_lessons and turn_room > len(heading)
        in_full = at == 0 or has_room or lesson.severity == "block"
        entry = _entry(group, quoted, in_full)
        turn_room -= len(entry)
        entries.append((lesson, entry))
    size = call.hook.client.size
    room = min(_MOST, call.room) - size(heading) - size(_more(groups))
    lines = take_within(under_recorders(entries), room, lambda line: size(line) + 1)
    shown = [each for group in groups[: len(lines)] for each in group]
    return [heading, *lines, *filter(None, [_more(groups[len(lines) :])])], shown


def _entry(group: _Group, quoted: set[str], in_full: bool) -> str:
    """`quoted` holds the places whose line this message has quoted already, and is added to."""
    lesson = group[0].lesson
    lines = [lesson_line(lesson) if in_full else lesson_line(lesson, _BRIEFLY)]
    files: dict[str, list[Finding]] = {}
    for each in group:
        if each.finding.path:
            files.setdefault(each.finding.path, []).append(each.finding)
    most = _LINES_SHOWN if in_full else 1
    for first, *others in list(files.values())[:most]:
        place = _place(first)
        if in_full and lesson.when and place not in quoted:
            quoted.add(place)
            place += f" “{shown_line(first.text)}”"
        if numbers := [str(each.line) for each in others[:_LINES_SHOWN] if each.line]:
            if len(numbers) == _LINES_SHOWN:
                numbers[-1] = "and more"
            place += f", and at line {', '.join(numbers)}"
        lines.append(f"  at {place}")
    if rest := list(files)[most:]:
        lines.append(f"  and in {len(rest):,} more: {inline(', '.join(rest), _PATH_SHOWN)}")
    return "\n".join(lines)


def _place(finding: Finding) -> str:
    has_line = finding.line and finding.text
    return inline(finding.path, _PATH_SHOWN) + (f":{finding.line}" if has_line else "")


def _more(groups: list[_Group]) -> str:
    named = ", ".join(group[0].lesson.id for group in groups[:_NAMED])
    others = " and others" if groups[_NAMED:] else ""
    return named and f"And {len(groups):,} more, which `ldd-mcp show ID` gives: {named}{others}."


def _count(call: HookCall, text: str, shown: list[Flagged], *, with_places: bool = True) -> None:
    lesson_ids = dict.fromkeys(each.lesson.id for each in shown)
    call.count(call.event, text, lesson_ids, shown if with_places else ())
