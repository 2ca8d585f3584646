"""Finding our command in a hook's shell line, so that what a user wrote around it can be kept."""

import re
import shlex
from dataclasses import dataclass

from ldd_mcp.clients.client import EVENTS
from ldd_mcp.install.command import Invocation, is_windows, recognize

_WORD = re.compile(r"""(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s;&|<>()'"\\])+""", re.DOTALL)
#: Words before `hook`: a program and its flags.
_LONGEST_START = 8
_IGNORE_FAILURE = re.compile(r"\s*\|\|\s*true\b")
_SEPARATOR_AFTER = re.compile(r"\A[ \t]*(?:;|&&|\n|\Z)\s*")
_SEPARATORS = (";", "&&", "\n")


@dataclass(frozen=True)
class HookLine:
    before: str
    #: Its options are the event, and the client if one is named.
    invocation: Invocation
    after: str

    @property
    def is_only_ours(self) -> bool:
        return not self.before.strip() and not self._rest.strip()

    @property
    def _rest(self) -> str:
        ours = _IGNORE_FAILURE.match(self.after)
        return self.after[ours.end() :] if ours else self.after

    def without_ours(self) -> str | None:
        """The user's own commands, or None if they wrap ours or take its output."""
        before, separator = self.before.rstrip(" \t"), _SEPARATOR_AFTER.match(self._rest)
        if separator is None or (before and not before.endswith(_SEPARATORS)):
            return None
        if after := self._rest[separator.end() :]:
            return self.before + after
        return before.removesuffix("&&").removesuffix(";").rstrip()


def parse_hook_line(line: str) -> HookLine | None:
    """The first command of ours in a line."""
    spans = list(_WORD.finditer(line))
    words = [_unquote(span[0]) for span in spans]
    for at, word in enumerate(words[:-1]):
        if word != "hook" or words[at + 1] not in EVENTS:
            continue
        last, following = at + 1, words[at + 2 : at + 4]
        if len(following) == 2 and following[0] == "--client":
            last += 2
        elif following and following[0].startswith("--client="):
            last += 1
        for first in range(max(at - _LONGEST_START, 0), at):
            gaps = (line[spans[n].end() : spans[n + 1].start()] for n in range(first, last))
            invocation = recognize(words[first : last + 1], "hook")
            if invocation and not "".join(gaps).strip(" \t"):
                before = line[: spans[first].start()]
                # PowerShell's call operator is part of the command.
                before = "" if before == "& " else before
                return HookLine(before, invocation, line[spans[last].end() :])
    return None


def _unquote(word: str) -> str:
    if is_windows() and not word.startswith("'"):
        return word.strip('"')
    try:
        return "".join(shlex.split(word))
    except ValueError:
        return word
