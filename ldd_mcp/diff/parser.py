"""Reading a unified diff as changes, one file at a time.

unidiff reads the hunks. Git's headers are read here, because unidiff refuses a name with a space
under `diff.noprefix` or `diff.mnemonicPrefix`, leaves names quoted, and skips a merge's hunks.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, takewhile

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchedFile, PatchSet

from ldd_mcp.diff.change import Change, NumberedLine, split_lines
from ldd_mcp.diff.file_kinds import is_text
from ldd_mcp.errors import LddError
from ldd_mcp.files import decode

_GIT, _MERGE = "diff --git ", ("diff --cc ", "diff --combined ")
_MERGE_HUNK = re.compile(r"(@@@+)(?: -[\d,]+)+ \+(\d{1,12})[\d,]* @@@")
#: What git or `diff` prints for a change with no lines.
_NO_LINES = re.compile(r"(?:commit|From) [0-9a-f]{40,64}\b|Binary files |Only in |Submodule ")
_LINK = re.compile(r"(?:new file mode|index \S+) 120000")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*+)"')
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_ESCAPED = dict(zip(b"abtnvfr", b"\a\b\t\n\v\f\r", strict=True))
_NO_FILE = "/dev/null"


class DiffError(LddError):
    """The text is not a whole unified diff."""


def parse_saved_diff(data: bytes) -> Iterator[Change]:
    """A diff as a person saved it: in any encoding, and perhaps in colour."""
    text = decode(data)
    if text.startswith("\x1b[") or "\n\x1b[" in text:
        text = _COLOUR.sub("", text)
    lines = split_lines(text)
    is_diff = not text.strip()
    for change in parse_diff(lines):
        is_diff = True
        yield change if is_text(change.path) else change._replace(unreadable=None)
    if not is_diff and not any(map(_NO_LINES.match, lines)):
        raise DiffError("This is not a unified diff. Make one with `git diff` or `diff -u`.")


def parse_diff(lines: Iterable[str]) -> Iterator[Change]:
    """Every file that a diff touches, even if it gains no line. Lines come without their ends."""
    section: list[str] = []
    for line in lines:
        if _opens_file(line):
            yield from _changes_in(section)
            section = []
        section.append(line)
    yield from _changes_in(section)


def _opens_file(line: str) -> bool:
    # Git quotes a name with a carriage return, so a bare one means mangled line ends.
    return line.startswith((_GIT, *_MERGE)) and "\r" not in line


def _changes_in(section: Sequence[str]) -> Iterator[Change]:
    """One file of git's, or any number from another program."""
    header = list(takewhile(lambda line: not line.startswith(("--- ", "@@ -")), section))
    body = section[len(header) :]
    if header and header[0].startswith(_MERGE):
        yield Change(_unquote(header[0].split(" ", 2)[2]), list(_added_by_merge(body)))
        return
    changes = [_change_of(file) for file in _patched_files(body)]
    if header and _opens_file(header[0]):
        yield _with_header(changes.pop(0) if changes else Change(""), header)
    yield from changes


def _patched_files(body: Sequence[str]) -> list[PatchedFile]:
    try:
        files = PatchSet(f"{line}\n" for line in body)
    except (UnidiffParseError, ValueError) as error:
        raise DiffError("The diff has a damaged hunk, or breaks off. Save it again.") from error
    # unidiff takes a damaged @@ line, and its hunk, for a comment.
    if sum(map(len, files)) != sum(line.startswith("@@ -") for line in body):
        raise DiffError("The diff has a damaged @@ line. Save it again.")
    return list(files)


def _change_of(file: PatchedFile) -> Change:
    added: list[NumberedLine] = []
    removed: list[NumberedLine] = []
    context: list[NumberedLine] = []
    for hunk in file:
        # A hunk with no new lines names the line before its place.
        number = hunk.target_start + (hunk.target_length == 0)
        for line in hunk:
            text = line.value[:-1].removeprefix("\ufeff") if number == 1 else line.value[:-1]
            if line.is_removed:
                removed.append((number, text))
            elif line.is_added:
                added.append((number, text))
            elif line.is_context:
                context.append((number, text))
            number += line.is_added or line.is_context
    old, new = _unquote(file.source_file), _unquote(file.target_file)
    return Change(_path(old, new), added, removed, deleted=new == _NO_FILE, context=context)


def _path(old: str, new: str) -> str:
    if new == _NO_FILE:
        return old.removeprefix("a/")
    if old != new and "/" in new and old.partition("/")[2] == new.partition("/")[2]:
        return new.partition("/")[2]
    return (new if old == new else new.removeprefix("b/")).removeprefix("./")


def _with_header(change: Change, header: Sequence[str]) -> Change:
    """With what git's lines before the first hunk say."""
    change = change._replace(
        path=_repeated_name(header[0].removeprefix(_GIT).rstrip(" ")) or change.path
    )
    # In a log, the next commit's message follows an empty line.
    for line in takewhile(bool, header):
        if line.startswith(("rename to ", "copy to ")):
            change = change._replace(path=_unquote(line.split(" ", 2)[2]))
        elif line.startswith("rename from "):
            change = change._replace(moved_from=_unquote(line.split(" ", 2)[2]))
        elif line.startswith("deleted file mode "):
            change = change._replace(deleted=True)
        elif line.startswith(("Binary files ", "GIT binary patch")) and not change.deleted:
            change = change._replace(
                unreadable="the diff leaves its lines out; use `git diff --text`"
            )
        elif _LINK.fullmatch(line):
            change = change._replace(added=[], removed=[])
    if not change.path:
        raise DiffError("The diff has a `diff --git` line that names no file. Save it again.")
    return change


def _added_by_merge(body: Iterable[str]) -> Iterator[NumberedLine]:
    """The lines that no parent had. Each line has a column of signs for each parent."""
    columns = number = 0
    for line in body:
        signs = line[:columns]
        if hunk := _MERGE_HUNK.match(line):
            columns, number = len(hunk[1]) - 1, int(hunk[2])
        elif columns and not signs.strip("+ "):
            if signs == "+" * columns:
                yield number, line[columns:]
            number += 1


def _repeated_name(names: str) -> str | None:
    """The file in `a/NAME b/NAME`, whatever the prefixes are and whatever spaces it holds."""
    if quoted := _QUOTED.match(names):
        splits: Iterable[int] = [quoted.end()]
    else:
        # The prefixes may differ in length, though seldom by much.
        middle = len(names) // 2
        splits = chain([middle], range(max(middle - 20, 0), middle + 20))
    for split in splits:
        if names[split : split + 1] == " ":
            old, new = _unquote(names[:split]), _unquote(names[split + 1 :])
            if old == new:
                return new
            if (name := new.partition("/")[2]) and name == old.partition("/")[2]:
                return name
    return None


def _unquote(name: str) -> str:
    """A name without git's quoting, or without the tab and time that `diff` puts after it."""
    quoted = _QUOTED.match(name)
    if not quoted:
        # A terminal pads copied lines. Git ends a name that holds a space with a tab.
        return name.partition("\t")[0] if "\t" in name else name.rstrip(" ")

    def unescape(escape: re.Match[bytes]) -> bytes:
        code = escape[1]
        return bytes([int(code, 8) if len(code) == 3 else _ESCAPED.get(code[0], code[0])])

    raw = _ESCAPE.sub(unescape, quoted[1].encode(errors="surrogateescape"))
    return raw.decode(errors="surrogateescape")
