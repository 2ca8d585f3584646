"""Reading instruction files such as CLAUDE.md, and telling whether they state a lesson.

Hooks import this module, so it avoids the Markdown parser.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath

from ldd_mcp.errors import LddError
from ldd_mcp.files import inside, read_text
from ldd_mcp.text import checksum, normalized

#: Hex digits in each half of a rule's digest. The first half is its `opening_mark`.
MARK_LENGTH = 6
#: These may stand in any folder, and then hold for that folder.
FILE_NAMES = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md", "GEMINI.md")

#: No client could load more as instructions, so a larger file holds data.
_LARGEST_FILE = 1_000_000
_IMPORT_DEPTH = 5
_OPENING_WORDS = 8
# An import of any other kind of file, such as package.json or .env, holds data and not rules.
_PROSE_SUFFIXES = (".md", ".mdc", ".mdx", ".markdown", ".txt", ".rst", "rules")
_BULLETS = "-+*>#|•◦▪‣●·–— \t"


def read_rules(path: Path, problems: list[str]) -> str:
    """Empty if it is no file, or if it cannot be read."""
    try:
        if not path.is_file():
            return ""
        if path.stat().st_size > _LARGEST_FILE:
            raise LddError(f"{path} is over {_LARGEST_FILE:,} bytes. Split it into smaller files.")
        # Files that were joined together keep their byte order marks.
        return read_text(path).replace("\ufeff", "")
    except (LddError, OSError) as error:
        problems.append(f"Skipped a file: {error}")
        return ""


def visible_lines(text: str) -> Iterator[tuple[str, bool]]:
    """Each line less its HTML comments, and whether it belongs to a fenced code block."""
    fence, in_comment = "", False
    for line in text.split("\n"):
        start = line.lstrip(_BULLETS)
        if fence:
            if start.startswith(fence) and not start.rstrip().strip(fence[0]):
                fence = ""
            yield line, True
        elif not in_comment and (fence := _opening_fence(start)):
            yield line, True
        else:
            if in_comment or "<!--" in line:
                line, in_comment = _without_comments(line, in_comment)
            yield line, False


def _opening_fence(line: str) -> str:
    if "```" not in line and "~~~" not in line:
        return ""
    match = re.fullmatch(r"(?:\d+[.)] +)?(?:(`{3,}+)[^`]*|(~{3,}).*)", line)
    return match[1] or match[2] if match else ""


def _without_comments(line: str, in_comment: bool) -> tuple[str, bool]:
    if in_comment:
        _, end, line = line.partition("-->")
        if not end:
            return "", True
    # A comment that runs on to later lines must start its line, as in CommonMark.
    if line.lstrip().startswith("<!--") and "-->" not in line:
        return "", True
    # Searching past the last end mark would be quadratic in the number of start marks.
    closed, end, rest = line.rpartition("-->")
    return re.sub(r"(`[^`]*`)|<!--.*?-->", r"\1", closed + end) + rest, False


def with_imports(
    root: Path, name: str, problems: list[str], *, follow: bool = True
) -> Iterator[tuple[Path, str]]:
    """The real path and text of a file, then of those that it imports with `@path`.

    Nothing outside `root` is read, whether a link or an import leads there.
    """
    first = inside(root, name)
    if first is None:
        problems.append(f"Skipped {name}: it is a link that leads out of the project.")
        return
    waiting = [(first, (root / name).parent, 0)]
    seen = {first}
    for path, folder, depth in waiting:
        text = read_rules(path, problems)
        yield path, text
        if not follow or depth == _IMPORT_DEPTH:
            continue
        for target in dict.fromkeys(_imports(text)):
            places = (inside(root, str(base / target)) for base in (path.parent, folder, root))
            found = next((place for place in places if place and is_prose(place)), None)
            if found and found not in seen:
                seen.add(found)
                waiting.append((found, found.parent, depth + 1))


def _imports(text: str) -> Iterator[str]:
    for line, in_code in visible_lines(text) if "@" in text else ():
        if "@" in line and not in_code:
            for target in re.findall(r"`[^`]*`|(?<![^\s(*])@((?:\\ |[^\s`])+)", line):
                if target:
                    yield target.partition("#")[0].rstrip(".,;:!?)*").replace("\\ ", " ")


def is_prose(path: Path) -> bool:
    try:
        return path.name.lower().endswith(_PROSE_SUFFIXES) and path.is_file()
    except OSError:
        return False


def files_matching(root: Path, globs: Iterable[str]) -> Iterator[str]:
    """The files for globs such as `CLAUDE.md` and `.claude/rules/*.md`. `*` crosses folders."""
    for glob in globs:
        folder, star, suffix = glob.partition("*")
        if not star:
            if os.path.lexists(root / glob):
                yield glob
        elif folder and inside(root, folder):
            for place, _, names in os.walk(root / folder):
                within = Path(place).relative_to(root).as_posix()
                yield from (f"{within}/{name}" for name in names if name.endswith(suffix))


def plain_words(text: str) -> str:
    """Text in a form that ignores case, spacing, emphasis, a list marker and a final stop."""
    words = text.replace("*", "").replace("`", "").replace("’", "'").lstrip(_BULLETS).split()
    if words and words[0][-1] in ".)" and words[0][:-1].isdigit():
        del words[0]
    return " ".join(words).casefold().rstrip(".!")


def opening_mark(line: str) -> str:
    """A short hash of a line's first words, by which a rule is found again without parsing."""
    words = plain_words(normalized("NFC", line))
    opening = " ".join(words.split(" ", _OPENING_WORDS)[:_OPENING_WORDS])
    return f"{checksum(opening):08x}"[:MARK_LENGTH]


def digest(text: str, length: int = 12) -> str:
    """The same for texts that have the same words."""
    # Imported late, since most hooks never need it.
    from hashlib import blake2b

    words = plain_words(normalized("NFKC", text)).encode(errors="replace")
    return blake2b(words, digest_size=length // 2).hexdigest()


def rules_above(root: Path, path: str, loads: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
    """The name and text of each nested instruction file that holds for `path`, nearest first.

    A client `loads` one only when the agent reads a file below it, so a new file misses it.
    """
    for folder in PurePosixPath(path).parents[:-1]:
        for name in (f"{folder}/{each}" for each in FILE_NAMES):
            if name != path and loads(name) and os.path.lexists(root / name):
                texts = (text for _, text in with_imports(root, name, []))
                lines = (line for line, _ in visible_lines("\n".join(texts)))
                if text := "\n".join(filter(str.strip, lines)):
                    yield name, text


def _is_on_request(path: Path, text: str) -> bool:
    """An `.mdc` file with neither globs nor `alwaysApply` is loaded only when someone asks.

    Another file with `paths` is loaded only once the agent has read a file there.
    """
    if path.suffix != ".mdc":
        return bool(re.match(r"---\n(?:(?!---).*\n)*?paths:", text))
    attached = r"(?m)^(?:alwaysApply: *true|globs:[ \t\[\"']*(?:[\w*.{/]|\n\s*[-\"']\s*[^-]))"
    return not re.search(attached, text)


class StatedRules:
    """What some instruction files say today."""

    def __init__(self, root: Path, names: Iterable[str], *, follow_imports: bool) -> None:
        lines = {
            line
            for name in names
            for path, text in with_imports(root, name, [], follow=follow_imports)
            if not _is_on_request(path, text)
            for line, _ in visible_lines(text)
        }
        self._lines = set(map(plain_words, lines)) - {""}
        self._marks = set(map(opening_mark, lines))

    def include(self, text: str, origin: Iterable[str]) -> bool:
        """Whether they hold a lesson's own words, or a rule that it was learned from."""
        marks = (each.rpartition("#")[2][:MARK_LENGTH] for each in origin)
        return plain_words(text) in self._lines or not self._marks.isdisjoint(marks)
