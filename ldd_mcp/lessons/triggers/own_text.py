"""Text that ldd-mcp wrote. It quotes lessons and their bad examples, so it must fire no trigger."""

from collections.abc import Iterable, Iterator
from pathlib import Path

BRIEF_START = "<!-- ldd-mcp brief: start -->"
BRIEF_END = "<!-- ldd-mcp brief: end -->"

#: Listed here, since hooks have no time to look them up.
OWN_SKILLS = (
    "dialectic",
    "dialectical-cot",
    "learning-lessons",
    "recording-lessons",
    "socratic-dialogue",
)

_LARGEST_FILE = 2_000_000


def is_own_file(path: str) -> bool:
    """Our own folder, and our skills where `install` put them."""
    skill = path.partition("/skills/")[2].partition("/")[0]
    return "/.ldd/" in f"/{path}" or (path.startswith(".") and skill in OWN_SKILLS)


def outside_brief(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Added lines, less an unbroken run of them that begins with the brief's opening mark."""
    next_in_brief = None
    for number, text in lines:
        if number == next_in_brief or (BRIEF_START in text and text.strip() == BRIEF_START):
            next_in_brief = None if text.strip() == BRIEF_END else number + 1
        else:
            yield number, text


def brief_lines(file: Path) -> set[str]:
    """The lines that stand only inside a file's brief. An update adds some without the marks."""
    try:
        if not file.is_file() or file.stat().st_size > _LARGEST_FILE:
            return set()
        before, _, rest = file.read_text("utf-8", "replace").partition(BRIEF_START)
    except (OSError, ValueError):
        return set()
    brief, end, after = rest.partition(BRIEF_END)
    return set(brief.split("\n")) - set(f"{before}\n{after}".split("\n")) if end else set()
