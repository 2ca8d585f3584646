"""What a file is, by its name: its language, and whether it is prose or a test."""

import re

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
_PROSE = ("md", "mdx", "mdc", "markdown", "rst", "adoc")
_OTHER_TEXT = "bat cfg cmd config csproj csv ini lock ps1 psm1 rc resx sql svg toml txt vb xaml xml"
_NOTICE = r"(?:^|/)(?:README|CHANGELOG|CHANGES|NEWS|HISTORY|LICEN[CS]E|NOTICE|AUTHORS)$"
_READ_BY_PROGRAMS = r"(?i)requirements|constraints|cmakelists|robots|templates?/"
_TEST = (
    r"(?:^|/)(?:[\w.-]*[._-])?(?:[tT]ests?|spec|e2e|testdata|__tests__|__mocks__)/"
    r"|(?:^|/)(?:test[_-][^/]*|conftest\.py|tests?\.\w+)$"
    r"|(?:[._-](?:tests?|spec)|[a-z0-9]Tests?)\.\w+$"
)


def _suffix(path: str) -> str:
    return path.rpartition(".")[2].lower() if "." in path else ""


def language_of(path: str) -> str | None:
    return LANGUAGES.get(_suffix(path))


def is_prose(path: str) -> bool:
    if _suffix(path) == "txt":
        return not re.search(_READ_BY_PROGRAMS, path)
    return _suffix(path) in _PROSE or bool(re.search(_NOTICE, path))


def is_test(path: str) -> bool:
    return bool(re.search(_TEST, path))


def is_text(path: str) -> bool:
    """Whether the name alone says so."""
    return bool(language_of(path)) or is_prose(path) or _suffix(path) in _OTHER_TEXT.split()
