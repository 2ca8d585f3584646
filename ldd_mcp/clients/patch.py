"""The `apply_patch` format: `*** Begin Patch`, a section for each file, `*** End Patch`."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ldd_mcp.clients.fields import locate
from ldd_mcp.diff.change import (
    UNKNOWN_LINE,
    Change,
    NumberedLine,
    current_text,
    split_lines,
    written,
)

_HEADER = r"\*\*\* (Add File|Update File|Delete File|Move to): (.+)"


class _Hunk:
    def __init__(self, anchor: str = "") -> None:
        #: A line, such as a function's first, that stands somewhere above the change.
        self.anchor = anchor
        #: Each line's sign, and its text.
        self.lines: list[tuple[str, str]] = []

    def signed(self, *signs: str) -> list[str]:
        return [line for sign, line in self.lines if sign in signs]


class _Section:
    def __init__(self, action: str, name: str) -> None:
        self.action, self.name = action, name
        self.moved_to = ""
        self.hunks = [_Hunk()]


def patch_edits(patch: str, cwd: str) -> Iterator[Change]:
    """What an applied patch changed."""
    for section in _sections(patch):
        path = locate(cwd, section.name)
        if section.action == "Delete File":
            yield Change(str(path), deleted=True)
        elif section.action == "Add File":
            lines = (line for hunk in section.hunks for line in hunk.signed("+"))
            yield written(path, "".join(f"{line}\n" for line in lines))
        elif section.moved_to:
            change = _updated(locate(cwd, section.moved_to), section.hunks)
            yield change._replace(moved_from=str(path))
        else:
            yield _updated(path, section.hunks)


def patch_targets(patch: str) -> list[str]:
    return [name for section in _sections(patch) for name in (section.name, section.moved_to)]


def _sections(patch: str) -> list[_Section]:
    sections: list[_Section] = []
    for line in split_lines(patch):
        if line.startswith("***") and (header := re.match(_HEADER, line)):
            action, name = header[1], header[2].strip()
            if action != "Move to":
                sections.append(_Section(action, name))
            elif sections:
                sections[-1].moved_to = name
        elif line.rstrip() == "*** End Patch":
            break
        elif not sections or line.startswith("***"):
            continue
        elif line.startswith("@@"):
            sections[-1].hunks.append(_Hunk(line[2:].strip()))
        else:
            sections[-1].hunks[-1].lines.append(
                (line[0] if line[:1] in ("+", "-") else " ", line[1:])
            )
    return sections


def _updated(path: Path, hunks: list[_Hunk]) -> Change:
    """A patch has no line numbers, so each hunk is looked for in the file, below the last."""
    current = current_text(path)
    text = _joined(split_lines(current))
    changed: dict[str, list[NumberedLine]] = {"+": [], "-": []}
    at, lines_above = 0, 0
    for hunk in hunks:
        start = max(text.find(_joined([hunk.anchor]), at), at) if hunk.anchor else at
        new_side = hunk.signed("+", " ")
        found = text.find(block := _joined(new_side), start)
        if found >= 0:
            lines_above += text.count("\n", at, found)
        both = Counter(hunk.signed("+")) & Counter(hunk.signed("-"))
        only_moved = {"+": both, "-": both.copy()}
        number = lines_above + 1
        for sign, line in hunk.lines:
            if sign != " " and only_moved[sign][line]:
                only_moved[sign][line] -= 1
            elif sign != " ":
                changed[sign].append((number if found >= 0 and new_side else UNKNOWN_LINE, line))
            number += sign != "-"
        if found >= 0:
            at, lines_above = found + len(block) - 1, lines_above + len(new_side)
    return Change(str(path), changed["+"], changed["-"], lambda: current or None)


def _joined(lines: list[str]) -> str:
    """Patches match loosely on surrounding space."""
    return "\n" + "".join(f"{line.strip()}\n" for line in lines)
