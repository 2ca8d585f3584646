"""The brief as a marked block in an instruction file, for a client that runs no hooks."""

import codecs
import re
from collections.abc import Iterable
from pathlib import Path

from ldd_mcp.diff.file_kinds import BRIEF_END, BRIEF_START, brief_marks, brief_span
from ldd_mcp.errors import LddError
from ldd_mcp.files import MAX_BYTES, encoding_of, replacing
from ldd_mcp.lessons.brief import line_of
from ldd_mcp.lessons.lesson import Lesson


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
    return {each.id for each in lessons if lines and _as_markdown(line_of(each)) in lines}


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
