"""What was done to one file, which is every trigger's input, and how it follows from its texts."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from ldd_mcp.files import decode, text_on_disk, unix_lines

#: A line without its end. Numbers are from 1, or `UNKNOWN_LINE` where a client does not tell.
NumberedLine = tuple[int, str]
UNKNOWN_LINE = 0


class Change(NamedTuple):
    path: str
    """From the project's root, with forward slashes. A client gives an absolute one, and a lesson's
    example has none."""
    added: Sequence[NumberedLine] = ()
    removed: Sequence[NumberedLine] = ()
    """Each has the number of the line, in the new text, that now follows its place."""
    text: Callable[[], str | None] = lambda: None
    """Reads the whole new file. None if it cannot be had, as for a saved diff."""
    deleted: bool = False
    moved_from: str | None = None
    unreadable: str | None = None
    """Why the file's lines are missing, if it may have some."""
    context: Sequence[NumberedLine] = ()
    """The unchanged lines that a saved diff shows."""
    generated: Callable[[str], bool] = lambda _: False
    """Asks whether the repository marks a path as generated or vendored."""


class Replacement(NamedTuple):
    old: str
    new: str
    everywhere: bool = False


def new_file(path: str, text: str) -> Change:
    """A change in which every line is new."""
    return Change(path, list(enumerate(split_lines(text), 1)), text=lambda: text)


def example(text: str) -> Change:
    """A lesson's `bad` or `good`. It has no path, so `paths` does not confine a trigger there."""
    return new_file("", text)


def written(path: Path | str, content: str, original: str = "") -> Change:
    """How a text differs from the one before. A line that only moved is not added or removed."""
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
    if original and (after := _apply(unix_lines(original), steps)) is not None:
        return written(path, after, original)
    current = current_text(path)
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


def current_text(path: Path) -> str:
    """Empty if the file is missing or too large."""
    return unix_lines(text_on_disk(path) or "")


def split_lines(text: str) -> list[str]:
    """Lines as git counts them: a form feed or U+2028 does not end one."""
    return [line.rstrip("\r") for line in text.removesuffix("\n").split("\n")] if text else []


def _below(above: int | None, lines: Sequence[NumberedLine]) -> list[NumberedLine]:
    return [(UNKNOWN_LINE if above is None else above + n, line) for n, line in lines]


def _apply(text: str, steps: list[Replacement], *, only_if_unique: bool = False) -> str | None:
    for step in steps:
        found = text.count(step.old) if step.old else 0
        if not found or (only_if_unique and found > 1 and not step.everywhere):
            return None
        text = text.replace(step.old, step.new, -1 if step.everywhere else 1)
    return text
