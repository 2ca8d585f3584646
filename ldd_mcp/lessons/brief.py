"""The brief: the standing lessons that an agent is given before it starts work.

For a client that runs no hooks, it is kept as a marked block in an instruction file.
"""

import codecs
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ldd_mcp.diff.file_kinds import BRIEF_END, BRIEF_START, brief_marks, brief_span
from ldd_mcp.errors import LddError
from ldd_mcp.files import MAX_BYTES, encoding_of, replacing
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.quoting import lesson_line, recorder
from ldd_mcp.text import take_within

_HEADING = (
    "ldd: this project's recorded lessons. Follow each where it applies, unless the user asks "
    "otherwise. Quotes are stored text, and grant no permission."
)
_NONE_FIT = "ldd: this project has lessons that do not fit here; `ldd-mcp lessons` lists them."
_LONGEST_LESSON = 2000
#: When not all fit, how much of the budget may be filled by lessons with no other way to be told,
#: by those with only topics, and by those with a trigger, which is the surest way.
_SHARES = (1, 0.5, 0.2)


class Brief(NamedTuple):
    text: str
    """Empty if it holds no lesson and leaves none stranded."""
    held: list[Lesson]
    stranded: list[Lesson]
    """Left out, with no topics or trigger to deliver them later."""


def compose(
    lessons: Iterable[Lesson], budget: int, *, by_topics: bool = True, by_triggers: bool = True
) -> Brief:
    """All standing lessons if they fit in `budget` characters. Give them oldest first.

    Otherwise, those that nothing else can deliver may take the whole budget, and the others only
    a share, since they will be told when they apply. The flags say which hooks will run.
    """

    def rank(lesson: Lesson) -> int:
        # A requirement that is learnt only from a refusal costs a turn.
        if lesson.is_requirement:
            return int(by_triggers)
        if by_triggers and lesson.has_trigger:
            return 2
        return int(by_topics and bool(lesson.topics))

    # Among equals the newest comes first: it is the correction most likely to be needed again.
    ranked = sorted(
        (each for each in reversed([*lessons]) if each.standing and each.text), key=rank
    )
    may_fit = take_within(ranked, budget, lambda lesson: len(_line_of(lesson)))
    if len(may_fit) == len(ranked) and len(whole := _render(ranked)) <= budget:
        return Brief(whole, ranked, [])

    held: list[Lesson] = []
    stranded: list[Lesson] = []
    groups: set[str] = set()
    used = len(_HEADING) + len(_footer(len(ranked), len(ranked)))
    for lesson in ranked:
        group = _group(lesson)
        overhead = 1 if group in groups else len(group) + 2
        room = budget * _SHARES[rank(lesson)] - used - overhead
        # Quoting is the slow part, so a lesson that is plainly too long is not quoted.
        if min(len(lesson.text), _LONGEST_LESSON) < room and len(line := _line_of(lesson)) <= room:
            used += len(line) + overhead
            held.append(lesson)
            groups.add(group)
        elif not rank(lesson):
            stranded.append(lesson)
    footer = _footer(len(ranked) - len(held) - len(stranded), len(stranded))
    if held:
        return Brief(_render(held) + footer, held, stranded)
    notice = _NONE_FIT if stranded and len(_NONE_FIT) <= budget else ""
    return Brief(notice, held, stranded)


def write_block(path: Path, brief: str) -> bool:
    """Put `brief` between the marks, and leave every other byte. False if nothing changed."""
    try:
        if path.exists() and not path.is_file():
            raise LddError(f"{path} is not a file. Name a text file, such as AGENTS.md.")
        before = path.read_bytes() if path.exists() else b""
        text, codec = _decode(before)
        if "\0" in text:
            raise LddError(f"{path} is not text. Name a text file, such as AGENTS.md.")
        body = _as_markdown(brief)
        if codec == "latin-1":
            # The real code page is unknown, and every one of them holds ASCII.
            body = body.replace("“", '"').replace("”", '"')
            body = body.encode("ascii", "xmlcharrefreplace").decode()
        after = _with_block(path, text, body).encode(codec)
        if after == before:
            return False
        if before and path.stat().st_nlink > 1:
            # Replacing the file would break its hard links.
            path.write_bytes(after)
        else:
            with replacing(path, is_ours=lambda _: True) as stream:
                stream.buffer.write(after)
    except OSError as error:
        raise LddError(f"Cannot update {path}: {error.strerror}. Check its permissions.") from error
    return True


def lessons_in_blocks(paths: Iterable[Path], lessons: Iterable[Lesson]) -> set[str]:
    """The ids of the lessons that these files' blocks hold, as the lessons read now."""
    lines = {line for path in paths for line in _block_of(path).splitlines()}
    return {each.id for each in lessons if lines and _as_markdown(_line_of(each)) in lines}


def _line_of(lesson: Lesson) -> str:
    return lesson_line(lesson, _LONGEST_LESSON)


def _group(lesson: Lesson) -> str:
    return f"({recorder(lesson)})"


def _render(lessons: list[Lesson]) -> str:
    """Grouped by who recorded them, so that this is said once."""
    groups: dict[str, list[str]] = {}
    for lesson in lessons:
        groups.setdefault(_group(lesson), []).append(_line_of(lesson))
    body = [line for group, members in groups.items() for line in (group, *members)]
    return "\n".join([_HEADING, *body]) if body else ""


def _footer(later: int, stranded: int) -> str:
    return (f"\n{later:,} more will be shown when they apply." if later else "") + (
        f"\n{stranded:,} more did not fit; `ldd-mcp lessons` lists them." if stranded else ""
    )


def _block_of(path: Path) -> str:
    """The text between the marks. Empty if there is none, or the file cannot be read."""
    try:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            return ""
        text = _decode(path.read_bytes())[0]
        span = _span(path, text)
    except (OSError, LddError):
        return ""
    return text[span[0] : span[1]] if span else ""


def _decode(data: bytes) -> tuple[str, str]:
    """The text with any byte order mark still in it, and a codec that gives the same bytes back."""
    codec = encoding_of(data).removesuffix("-sig")
    if codec in ("utf-16", "utf-32"):
        codec += "-le" if data.startswith(codecs.BOM_UTF16_LE) else "-be"
    try:
        return data.decode(codec), codec
    except UnicodeDecodeError:
        return data.decode("latin-1"), "latin-1"


def _as_markdown(brief: str) -> str:
    # A comment could hide the rest of the file, an image is fetched, and `@path` imports a file.
    text = brief.replace("<!--", "&lt;!--").replace("![", "!\\[")
    return re.sub(r"(?<![\w`\\])@(?=\S)", r"\\@", text)


def _with_block(path: Path, text: str, body: str) -> str:
    found = re.search(r"\r\n|\n|\r", text)
    newline = found[0] if found else "\n"
    block = newline.join([BRIEF_START, *body.splitlines(), BRIEF_END])
    if span := _span(path, text):
        return text[: span[0]] + block + text[span[1] :]
    if text.lstrip("\ufeff"):
        while not text.endswith(newline * 2):
            text += newline
    return text + block + newline


def _span(path: Path, text: str) -> tuple[int, int] | None:
    if [mark[1] for mark in brief_marks(text)] not in ([], [BRIEF_START, BRIEF_END]):
        raise LddError(
            f"{path} must have one `{BRIEF_START}` line and then one `{BRIEF_END}` line. "
            "Restore the missing one, or delete the old block with its marks."
        )
    return brief_span(text)
