"""Reading the added lines of a unified diff, one file at a time and in bounded memory."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import IO, NamedTuple

from ldd_mcp.errors import LddError

#: The rest of a longer line is dropped. Only generated files have such lines.
MAX_LINE = 100_000

NumberedLine = tuple[int, str]

_HUNK = re.compile(r"(@@+)((?: -\d{1,12}(?:,\d{1,12})?)+) \+(\d{1,12})(?:,(\d{1,12}))? @@")
_COMMIT = re.compile(r"(?:commit|From) ([0-9a-f]{40,64})\b")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*+)"')
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_ESCAPED = dict(zip(b"abtnvfr", b"\a\b\t\n\v\f\r", strict=True))
_NO_FILE = "/dev/null"


class DiffError(LddError):
    """The text is not a whole unified diff."""


class FileChange(NamedTuple):
    path: str
    """With forward slashes. A renamed file has its new name."""
    lines: Iterable[NumberedLine]
    """The added lines. Read them before asking for the next file."""
    deleted: bool = False
    commit: str | None = None
    """Set in the output of `git log` and `git format-patch`."""


def read_lines(source: IO[bytes], encoding: str = "utf-8-sig") -> Iterator[str]:
    """Lines as git counts them, without their ends. Bytes that do not decode are kept, escaped."""
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    text = io.TextIOWrapper(source, encoding, errors, newline="\n")
    try:
        while line := text.readline(MAX_LINE):
            rest = line
            while rest and not rest.endswith("\n"):
                rest = text.readline(MAX_LINE)
            yield line.rstrip("\r\n")
    finally:
        # Otherwise the wrapper closes the caller's stream.
        if not source.closed:
            text.detach()


def read_saved_diff(source: IO[bytes]) -> Iterator[str]:
    """The lines of a diff that a person saved, which is then closed.

    PowerShell writes UTF-16, and git may add colour.
    """
    buffered = io.BufferedReader(source)  # type: ignore[type-var]
    wide = buffered.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    coloured = False
    with buffered:
        for line in read_lines(buffered, "utf-16" if wide else "utf-8-sig"):
            coloured = coloured or line.startswith("\x1b[")
            yield _COLOUR.sub("", line).rstrip("\r") if coloured else line


def parse_diff(lines: Iterable[str], *, strict: bool = False) -> Iterator[FileChange]:
    """Every file that a diff touches, even if it gains no line.

    With `strict`, text that holds no diff, or a damaged one, raises DiffError.
    """
    for header, events in groupby(_events(lines, strict), key=lambda event: event[0]):
        added = (line for _, line in events if line is not None)
        yield FileChange(header.path(), added, header.new == _NO_FILE, header.commit)


class _Header:
    """What the lines before a file's first hunk say about it."""

    def __init__(self, commit: str | None, names: str | None = None) -> None:
        self.commit = commit
        self.names = names
        """The rest of the `diff --git` line."""
        self.old: str | None = None
        self.new: str | None = None
        self.exact: str | None = None
        """A name that git gives with no prefix."""

    def path(self) -> str:
        if self.exact is not None:
            return self.exact
        if self.names is not None and (name := _repeated_name(self.names)):
            return name
        old, new = self.old or "", self.new or ""
        if new == _NO_FILE:
            return old.removeprefix("a/")
        if old != new and "/" in new and old.partition("/")[2] == new.partition("/")[2]:
            return new.partition("/")[2]
        return (new if old == new else new.removeprefix("b/")).removeprefix("./")


def _events(source: Iterable[str], strict: bool) -> Iterator[tuple[_Header, NumberedLine | None]]:
    """Each file's header with each added line, and with None so that no file goes unlisted."""
    lines = iter(source)
    header: _Header | None = None
    commit = old = None
    has_hunk = has_text = has_diff = False
    # A hunk that ends early hands back the line that it could not use.
    unread: list[str] = []
    while (line := unread.pop() if unread else next(lines, None)) is not None:
        has_text = has_text or bool(line.strip())
        finished = header
        # Git quotes a name with a carriage return, so a bare one means mangled line ends.
        if line.startswith("diff --git ") and "\r" not in line:
            header, has_hunk = _Header(commit, line[11:]), False
        elif line.startswith(("diff --cc ", "diff --combined ")):
            header, has_hunk = _Header(commit), False
            header.exact = _unquote(line.split(" ", 2)[2])
        elif line.startswith("+++ ") and old is not None:
            if header is None or has_hunk:
                header, has_hunk = _Header(commit), False
            header.old, header.new = old, _unquote(line[4:])
        elif header and (hunk := _HUNK.match(line)):
            has_hunk = True
            for added in _added_lines(hunk, lines, unread, strict):
                yield header, added
        elif found := _COMMIT.match(line):
            commit, header, has_diff = found[1], None, True
        elif header and not has_hunk and line.startswith(("rename to ", "copy to ")):
            header.exact = _unquote(line.split(" ", 2)[2])
        elif header and not has_hunk and line.startswith("deleted file mode "):
            header.new = _NO_FILE
        elif line.startswith(("Binary files ", "Only in ", "Submodule ")):
            has_diff = True
        elif strict and line.startswith("@@ -"):
            raise DiffError("The diff has a hunk with no file or a damaged @@ line. Save it again.")
        old = _unquote(line[4:]) if line.startswith("--- ") else None
        has_diff = has_diff or header is not None
        if finished is not None and finished is not header:
            yield finished, None
    if header is not None:
        yield header, None
    if strict and has_text and not has_diff:
        raise DiffError("This is not a unified diff. Make one with `git diff` or `diff -u`.")


def _added_lines(
    hunk: re.Match[str], lines: Iterator[str], unread: list[str], strict: bool
) -> Iterator[NumberedLine]:
    """Lines are counted, not recognised: an added `++ x` looks like a file's header."""
    # A merge's diff has one column of signs for each parent.
    columns = len(hunk[1]) - 1
    old_left = int(hunk[2].split()[0].partition(",")[2] or 1)
    number, new_left = int(hunk[3]), int(hunk[4] or 1)
    while new_left > 0 or (old_left > 0 and columns == 1):
        line = next(lines, None)
        if line is not None and line.startswith("\\"):
            continue
        if line is None or (signs := line[:columns]).strip("+- "):
            if strict:
                raise DiffError("The diff breaks off in the middle of a hunk. Save it again.")
            unread.extend(() if line is None else (line,))
            return
        if "+" not in signs:
            old_left -= 1
        if "-" not in signs:
            if signs == "+" * columns:
                text = line[columns:]
                yield number, text.removeprefix("\ufeff") if number == 1 else text
            number += 1
            new_left -= 1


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
        return name.partition("\t")[0]

    def unescape(escape: re.Match[bytes]) -> bytes:
        code = escape[1]
        return bytes([int(code, 8) if len(code) == 3 else _ESCAPED.get(code[0], code[0])])

    raw = _ESCAPE.sub(unescape, quoted[1].encode(errors="surrogateescape"))
    return raw.decode(errors="surrogateescape")
