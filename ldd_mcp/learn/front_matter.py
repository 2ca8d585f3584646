"""The globs in a rule file's front matter.

It is read line by line because it is often not valid YAML: Cursor writes `globs: *.ts,*.tsx`.
"""

import re

_FRONT_MATTER = re.compile(
    r"\s*---[ \t]*\n((?:(?:[\w-]+[ \t]*:|[ \t#\]-]|(?=\n))[^\n]*\n)*?)(?:---|\.\.\.)[ \t]*(?:\n|\Z)"
)
_SCOPE = re.compile(r"^(?:globs|paths|applyTo)[ \t]*:(.*(?:\n(?:[ \t\]-].*)?)*)", re.M | re.I)
_ALWAYS = re.compile(r"^alwaysApply[ \t]*:[ \t]*['\"]?true", re.M | re.I)
_GLOB = re.compile(r"(?:\{[^{}\n]*\}|[^,\n])+")
_EVERYWHERE = {"*", "**", "**/*", "**/*.*", "*.*"}


def split(text: str) -> tuple[tuple[str, ...], str]:
    """The globs that confine a file's rules, and its text with blank lines for the front matter."""
    match = _FRONT_MATTER.match(text)
    if not match or not re.search(r"^[\w-]+[ \t]*:", match[1], re.M):
        return (), text
    body = "\n" * match[0].count("\n") + text[match.end() :]
    scope = _SCOPE.search(match[1])
    return (globs_in(scope[1]) if scope and not _ALWAYS.search(match[1]) else ()), body


def globs_in(value: str) -> tuple[str, ...]:
    value = re.sub(r"(?<!\S)#.*", "", value).strip()
    if value.startswith("[") and value.endswith("]"):
        value = value[1:-1]
    found = (item.strip().removeprefix("- ").strip("'\" \t") for item in _GLOB.findall(value))
    globs = tuple(dict.fromkeys(each for each in found if each not in ("", "null", "~", "|", ">")))
    return globs if _EVERYWHERE.isdisjoint(globs) else ()
