"""What was done to one file: the input of every trigger."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

#: A line without its end. Numbers are from 1, or 0 where a client does not tell.
NumberedLine = tuple[int, str]


def _unknown() -> None:
    return None


def _never(_path: str) -> bool:
    return False


class Change(NamedTuple):
    path: str
    """From the project's root, with forward slashes. Empty for a lesson's example."""
    added: Sequence[NumberedLine] = ()
    removed: Sequence[NumberedLine] = ()
    """Each has the number of the line, in the new text, that now follows its place."""
    text: Callable[[], str | None] = _unknown
    """Reads the whole new file. None if it cannot be had, as for a saved diff."""
    deleted: bool = False
    moved_from: str | None = None
    unreadable: str | None = None
    """Why the file's lines are missing, if it may have some."""
    context: Sequence[NumberedLine] = ()
    """The unchanged lines that a saved diff shows."""
    generated: Callable[[str], bool] = _never
    """Asks whether the repository marks a path as generated or vendored."""


def new_file(path: str, text: str) -> Change:
    """A change in which every line is new."""
    return Change(path, list(enumerate(split_lines(text), 1)), text=lambda: text)


def edited(path: str, old: str, new: str) -> Change:
    """How one text of a file differs from another."""
    from difflib import SequenceMatcher

    before, after = split_lines(old), split_lines(new)
    added: list[NumberedLine] = []
    removed: list[NumberedLine] = []
    for kind, old_start, old_end, start, end in SequenceMatcher(None, before, after).get_opcodes():
        if kind != "equal":
            removed += [(start + 1, line) for line in before[old_start:old_end]]
            added += enumerate(after[start:end], start + 1)
    return Change(path, added, removed, text=lambda: new)


def example(text: str) -> Change:
    """A lesson's `bad` or `good`. It has no path, so `paths` does not confine a trigger there."""
    return new_file("", text)


def split_lines(text: str) -> list[str]:
    """Lines as git counts them: a form feed or U+2028 does not end one."""
    return [line.rstrip("\r") for line in text.removesuffix("\n").split("\n")] if text else []
