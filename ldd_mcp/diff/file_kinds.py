"""What kind of text a file holds: code in some language, prose, a test, or our own.

Ours quotes lessons and their bad examples, so it must fire no trigger.
"""

import re
from itertools import pairwise

from ldd_mcp.diff.change import NumberedLine, split_lines

#: By ast-grep's names. It panics on a language that it lacks, so no other may be asked for.
_SUFFIXES = {
    "bash": "sh bash bats",
    "c": "c",
    "cpp": "cpp cc cxx h hh hpp cu",
    "csharp": "cs",
    "css": "css",
    "elixir": "ex exs",
    "go": "go",
    "haskell": "hs",
    "hcl": "tf hcl",
    "html": "html htm",
    "java": "java",
    "javascript": "js jsx mjs cjs",
    "json": "json jsonc",
    "kotlin": "kt kts",
    "lua": "lua",
    "nix": "nix",
    "php": "php",
    "python": "py pyi ipynb",
    "ruby": "rb rake",
    "rust": "rs",
    "scala": "scala",
    "solidity": "sol",
    "swift": "swift",
    "tsx": "tsx",
    "typescript": "ts mts cts",
    "yaml": "yaml yml",
}
LANGUAGES = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_OTHER_TEXT = "bat cfg cmd config csproj csv ini lock ps1 psm1 rc resx sql svg toml txt vb xaml xml"

_PROSE = ("md", "mdx", "mdc", "markdown", "rst", "adoc")
_NOTICE = r"(?:^|/)(?:README|CHANGELOG|CHANGES|NEWS|HISTORY|LICEN[CS]E|NOTICE|AUTHORS)$"
_READ_BY_PROGRAMS = r"(?i)requirements|constraints|cmakelists|robots|templates?/"
_TEST = (
    r"(?:^|/)(?:[\w.-]*[._-])?(?:[tT]ests?|spec|e2e|testdata|__tests__|__mocks__)/"
    r"|(?:^|/)(?:test[_-][^/]*|conftest\.py|tests?\.\w+)$"
    r"|(?:[._-](?:tests?|spec)|[a-z0-9]Tests?)\.\w+$"
)

#: Listed here, since hooks have no time to look them up.
OWN_SKILLS = (
    "dialectic",
    "dialectical-cot",
    "learning-lessons",
    "recording-lessons",
    "reviewing-changes",
    "socratic-dialogue",
)
BRIEF_START = "<!-- ldd-mcp brief: start -->"
BRIEF_END = "<!-- ldd-mcp brief: end -->"
#: Only a mark on a line of its own counts, and a lesson never has a line to itself.
_MARK = rf"(?<![^\r\n\ufeff])({BRIEF_START}|{BRIEF_END})[ \t]*(?![^\r\n])"


def language_of(path: str) -> str | None:
    return LANGUAGES.get(_suffix(path))


def is_text(path: str) -> bool:
    """Whether the name alone says so."""
    return bool(language_of(path)) or is_prose(path) or _suffix(path) in _OTHER_TEXT.split()


def is_prose(path: str) -> bool:
    if _suffix(path) == "txt":
        return not re.search(_READ_BY_PROGRAMS, path)
    return _suffix(path) in _PROSE or bool(re.search(_NOTICE, path))


def is_test(path: str) -> bool:
    return bool(re.search(_TEST, path))


def is_own_file(path: str) -> bool:
    """Our own folder, and our skills where `install` put them."""
    skill = path.partition("/skills/")[2].partition("/")[0]
    return "/.ldd/" in f"/{path}" or (path.startswith(".") and skill in OWN_SKILLS)


class Brief:
    """The lines of a file that are in its brief."""

    def __init__(self, text: str) -> None:
        start, end = brief_span(text) or (0, 0)
        lines = split_lines(text[start:end])
        self._numbered = set(enumerate(lines, text.count("\n", 0, start) + 1))
        outside = split_lines(text[:start] + text[end:]) if lines else []
        self._only_here = set(lines).difference(outside)

    def holds(self, line: NumberedLine) -> bool:
        # A line's number may be unknown, or be that of another version of the file.
        return line in self._numbered or line[1] in self._only_here


def brief_span(text: str) -> tuple[int, int] | None:
    """Where the brief's block starts and ends, with its marks. None unless there is a whole one."""
    for first, second in pairwise(brief_marks(text)):
        if (first[1], second[1]) == (BRIEF_START, BRIEF_END):
            return first.start(1), second.end(1)
    return None


def brief_marks(text: str) -> list[re.Match[str]]:
    """The brief's marks in a file. Group 1 is the mark."""
    return list(re.finditer(_MARK, text)) if BRIEF_START in text or BRIEF_END in text else []


def _suffix(path: str) -> str:
    return path.rpartition(".")[2].lower() if "." in path else ""
