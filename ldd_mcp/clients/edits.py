"""The lines that an edit added, whether it replaced text, wrote a file or applied a patch."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

from ldd_mcp.clients.fields import Json, text_at

#: Bytes. A larger file is not read, so the lines added to it go unnumbered.
_LARGEST_FILE = 8_000_000
UNKNOWN_LINE = 0

NumberedLines = list[tuple[int, str]]


class Edit:
    def __init__(self, path: Path, added: NumberedLines) -> None:
        #: Absolute.
        self.path = path
        #: Each new line, without its line end. Numbers are from 1, or `UNKNOWN_LINE`.
        self.added = added


class Replacement:
    def __init__(self, old: str, new: str, everywhere: bool = False) -> None:
        self.old, self.new, self.everywhere = _unix(old), _unix(new), everywhere

    @classmethod
    def from_json(cls, step: Json) -> Replacement:
        old, new = (
            text_at(step, "old_string", "oldString"),
            text_at(step, "new_string", "newString"),
        )
        return cls(old, new, bool(step.get("replace_all") or step.get("allow_multiple")))


def locate(cwd: str, name: str) -> Path:
    return Path(cwd, name).absolute()


def split_lines(text: str) -> list[str]:
    # Not str.splitlines, which also splits at form feeds and would disagree with git's numbers.
    return _unix(text).removesuffix("\n").split("\n") if text else []


def added_lines(before: str, after: str) -> NumberedLines:
    """The lines of `after` that `before` lacks. A line that only moved is not new."""
    old, new = split_lines(before), split_lines(after)
    shorter = min(len(old), len(new))
    head = next((at for at in range(shorter) if old[at] != new[at]), shorter)
    tail = next((n for n in range(shorter - head) if old[-1 - n] != new[-1 - n]), shorter - head)
    unmatched = Counter(old[head : len(old) - tail])
    added = []
    for number, line in enumerate(new[head : len(new) - tail], head + 1):
        if unmatched[line]:
            unmatched[line] -= 1
        else:
            added.append((number, line))
    return added


def written(path: Path, content: str, original: str = "") -> Edit:
    return Edit(path, added_lines(original, content))


def overwritten(path: Path, content: str) -> Edit:
    """For a whole file whose earlier text the client does not give. The last commit stands in."""
    from ldd_mcp import git

    try:
        committed = git.run(path.parent, "cat-file", "blob", f"HEAD:./{path.name}", timeout=2)
    except (git.GitError, ValueError):
        committed = b""
    return written(path, content, committed.decode(errors="replace"))


def replaced(path: Path, steps: list[Replacement], original: str = "") -> Edit:
    """Replacements may cover parts of lines, so whole lines come from the file where possible."""
    if original and (after := _apply(_unix(original), steps)) is not None:
        return Edit(path, added_lines(original, after))
    current = _unix(read_file(path))
    undo = [
        Replacement(step.new, step.old, step.everywhere) for step in reversed(steps) if step.new
    ]
    if current and (before := _apply(current, undo, only_if_unique=True)) is not None:
        return Edit(path, added_lines(before, current))
    added = []
    for step in steps:
        is_unique = current.count(step.new) == 1
        above = current.count("\n", 0, current.find(step.new)) if is_unique else None
        added += [
            (UNKNOWN_LINE if above is None else above + number, line)
            for number, line in added_lines(step.old, step.new)
        ]
    return Edit(path, added)


def unnumbered(path: Path, before: str, after: str) -> Edit:
    """For text whose place in the file is not a line, such as a notebook's cell."""
    return Edit(path, [(UNKNOWN_LINE, line) for _, line in added_lines(before, after)])


def read_file(path: Path) -> str:
    """The file's text now, or nothing if it is gone, huge or not a regular file."""
    try:
        if path.is_file() and path.stat().st_size <= _LARGEST_FILE:
            return path.read_bytes().decode(errors="replace").removeprefix("\ufeff")
    except (OSError, ValueError):
        pass
    return ""


def _apply(text: str, steps: list[Replacement], *, only_if_unique: bool = False) -> str | None:
    for step in steps:
        found = text.count(step.old) if step.old else 0
        if not found or (only_if_unique and found > 1 and not step.everywhere):
            return None
        text = text.replace(step.old, step.new, -1 if step.everywhere else 1)
    return text


def _unix(text: str) -> str:
    return text.replace("\r\n", "\n")
