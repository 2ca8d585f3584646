"""An edit as a `Change`, whether it replaced text or wrote a whole file. Paths are absolute."""

from collections import defaultdict, deque
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ldd_mcp.clients.fields import Json, text_at
from ldd_mcp.diff.change import Change, NumberedLine, split_lines
from ldd_mcp.files import MAX_BYTES, decode

UNKNOWN_LINE = 0


class Replacement(NamedTuple):
    old: str
    new: str
    everywhere: bool = False


def replacement(step: Json) -> Replacement:
    old = text_at(step, "old_string", "oldString", "old_str")
    new = text_at(step, "new_string", "newString", "new_str")
    everywhere = any(map(step.get, ("replace_all", "replaceAll", "allow_multiple")))
    return Replacement(_unix(old), _unix(new), everywhere)


def locate(cwd: str, name: str) -> Path:
    return Path(cwd, name).absolute()


def written(path: Path, content: str, original: str = "") -> Change:
    """A line that only moved is neither added nor removed."""
    old, new = split_lines(original), split_lines(content)
    shorter = min(len(old), len(new))
    head = next((at for at in range(shorter) if old[at] != new[at]), shorter)
    tail = next((n for n in range(shorter - head) if old[-1 - n] != new[-1 - n]), shorter - head)
    unmatched: defaultdict[str, deque[int]] = defaultdict(deque)
    for number, line in enumerate(new[head : len(new) - tail], head + 1):
        unmatched[line].append(number)
    removed, last_kept = [], head
    for line in old[head : len(old) - tail]:
        if unmatched[line]:
            last_kept = unmatched[line].popleft()
        else:
            removed.append((last_kept + 1, line))
    added = sorted((number, line) for line, numbers in unmatched.items() for number in numbers)
    return Change(str(path), added, removed, lambda: content)


def overwritten(path: Path, content: str) -> Change:
    """For a whole file whose earlier text the client does not give. The last commit stands in."""
    from ldd_mcp import git  # Slow to load, and most hooks start no process.

    try:
        committed = git.run(path.parent, "cat-file", "blob", f"HEAD:./{path.name}", timeout=2)
    except (git.GitError, ValueError):
        committed = b""
    return written(path, content, decode(committed))


def replaced(path: Path, steps: list[Replacement], original: str = "") -> Change:
    """Replacements may cover parts of lines, so whole lines come from the file where possible."""
    if original and (after := _apply(_unix(original), steps)) is not None:
        return written(path, after, original)
    current = read_file(path)
    undo = [step._replace(old=step.new, new=step.old) for step in reversed(steps)]
    if (before := _apply(current, undo, only_if_unique=True)) is not None:
        return written(path, current, before)
    added, removed = [], []
    for step in steps:
        is_unique = step.new and current.count(step.new) == 1
        above = current.count("\n", 0, current.find(step.new)) if is_unique else None
        part = written(path, step.new, step.old)
        added += _below(above, part.added)
        removed += _below(above, part.removed)
    return Change(str(path), added, removed, lambda: current or None)


def unnumbered(path: Path, before: str, after: str) -> Change:
    """For text whose place in the file is not a line, such as a notebook's cell."""
    part = written(path, after, before)
    return Change(str(path), _below(None, part.added), _below(None, part.removed))


def read_file(path: Path) -> str:
    """The file's text now, or nothing if it is gone, huge or not a regular file."""
    try:
        if path.is_file() and path.stat().st_size <= MAX_BYTES:
            return _unix(decode(path.read_bytes()))
    except (OSError, ValueError):
        pass
    return ""


def _below(above: int | None, lines: Sequence[NumberedLine]) -> list[NumberedLine]:
    return [(UNKNOWN_LINE if above is None else above + n, line) for n, line in lines]


def _apply(text: str, steps: list[Replacement], *, only_if_unique: bool = False) -> str | None:
    for step in steps:
        found = text.count(step.old) if step.old else 0
        if not found or (only_if_unique and found > 1 and not step.everywhere):
            return None
        text = text.replace(step.old, step.new, -1 if step.everywhere else 1)
    return text


def _unix(text: str) -> str:
    return text.replace("\r\n", "\n")
