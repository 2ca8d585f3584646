"""The `apply_patch` format: `*** Begin Patch`, a section for each file, `*** End Patch`."""

import re
from collections import Counter
from collections.abc import Iterator

from ldd_mcp.clients.edits import UNKNOWN_LINE, Edit, NumberedLines, locate, read_file, split_lines

_HEADER = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to): (.+)")


class _Hunk:
    def __init__(self, anchor: str = "") -> None:
        #: A line, such as a function's first, that stands somewhere above the change.
        self.anchor = anchor
        #: The new side of the change: whether each line was added, and its text.
        self.lines: list[tuple[bool, str]] = []
        self.removed: Counter[str] = Counter()


class _Section:
    def __init__(self, action: str, name: str) -> None:
        self.action, self.name = action, name
        self.hunks = [_Hunk()]


def patch_edits(patch: str, cwd: str) -> Iterator[Edit]:
    """What an applied patch added. A moved file goes by its new path."""
    for section in _sections(patch):
        path = locate(cwd, section.name)
        if section.action == "Add File":
            lines = (text for hunk in section.hunks for added, text in hunk.lines if added)
            yield Edit(path, list(enumerate(lines, 1)))
        elif section.action == "Update File":
            yield Edit(path, _number(section.hunks, split_lines(read_file(path))))


def _sections(patch: str) -> list[_Section]:
    sections: list[_Section] = []
    for line in split_lines(patch):
        if header := _HEADER.match(line):
            action, name = header[1], header[2].strip()
            if action != "Move to":
                sections.append(_Section(action, name))
            elif sections:
                sections[-1].name = name
        elif line.rstrip() == "*** End Patch":
            break
        elif not sections or line.startswith("***"):
            continue
        elif line.startswith("@@"):
            sections[-1].hunks.append(_Hunk(line[2:].strip()))
        elif line.startswith("-"):
            sections[-1].hunks[-1].removed[line[1:]] += 1
        else:
            sections[-1].hunks[-1].lines.append((line.startswith("+"), line[1:]))
    return sections


def _number(hunks: list[_Hunk], file_lines: list[str]) -> NumberedLines:
    """A patch has no line numbers, so each hunk is looked for in the file, below the last."""
    # Patches match loosely on surrounding space.
    text = _joined(file_lines)
    added: NumberedLines = []
    at, lines_above = 0, 0
    for hunk in hunks:
        start = max(text.find(_joined([hunk.anchor]), at), at) if hunk.anchor else at
        block = _joined([line for _, line in hunk.lines])
        found = text.find(block, start)
        if found >= 0:
            lines_above += text.count("\n", at, found)
        for offset, (is_added, line) in enumerate(hunk.lines, 1):
            if is_added and hunk.removed[line]:
                hunk.removed[line] -= 1
            elif is_added:
                added.append((lines_above + offset if found >= 0 else UNKNOWN_LINE, line))
        if found >= 0:
            at, lines_above = found + len(block) - 1, lines_above + len(hunk.lines)
    return added


def _joined(lines: list[str]) -> str:
    return "\n" + "".join(f"{line.strip()}\n" for line in lines)
