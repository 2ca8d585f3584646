"""The command that a client runs: building it, and recognising ours in a settings file."""

import re
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any

from ldd_mcp.clients.settings import WORKSPACE
from ldd_mcp.install.environment import LAUNCHER, PROGRAM, PYTHON_FLAGS, python_path

_START = (
    f"f=$(git rev-parse --git-common-dir 2>/dev/null || echo .git)/{LAUNCHER}; "
    f'[ -f "$f" ] && . "$f"; exec {PROGRAM} "$@"'
)
#: Commands that hold no path: they run this clone's launcher, or else the ldd-mcp on PATH.
PORTABLE_SERVER = ("sh", "-c", _START, PROGRAM)
PORTABLE_SERVER_ELSEWHERE = ("sh", "-c", f'cd "$0"; {_START}', WORKSPACE)
# A hook that fails, as it does where ldd-mcp is missing, may block the agent.
PORTABLE_HOOK = ("sh", "-c", f"({_START}); exit 0", PROGRAM)
_PORTABLE = (PORTABLE_SERVER, PORTABLE_SERVER_ELSEWHERE, PORTABLE_HOOK)

_PYTHON = re.compile(r"(python|pypy)[\d.]*t?")
_IGNORE_FAILURE, _EXIT_ZERO = " || true", "; exit 0"
#: The keys under which an entry may hold a hook's line.
LINE_KEYS = ("command", "bash", "powershell")
_WINDOWS_LINE = re.compile(
    r"""(?:& '(?P<single>(?:[^']|'')+)'|& "(?P<double>[^"$]+)"|(?P<bare>\w:\\[^\s;|"$]+))"""
    r"(?P<words>(?: [\w=-]+)+)"
)
_HARMLESS_FLAG = re.compile(r"-[BEIPsu]+")


@dataclass(frozen=True)
class Invocation:
    """A command line that runs ldd-mcp."""

    #: The words that start it: the script, Python and its flags, or a portable command.
    start: tuple[str, ...]
    #: The words after `serve` or `hook`.
    options: tuple[str, ...]

    @property
    def is_portable(self) -> bool:
        return self.start in _PORTABLE

    @property
    def checks(self) -> dict[str, str]:
        pairs = (check.partition("=") for check in split_option(self.options, "--check")[0])
        return {name: command for name, _, command in pairs}


def _recognize(argv: Sequence[Any], action: str) -> Invocation | None:
    """`argv`, if it runs `ldd-mcp ACTION` in one of the ways that we or a user would write."""
    if action not in argv[1:] or not all(isinstance(word, str) for word in argv):
        return None
    at = argv.index(action, 1)
    start, flags = tuple(argv[:at]), tuple(argv[1:at])
    # A Windows path takes either separator.
    name = PureWindowsPath(argv[0]).name.lower().removesuffix(".exe")
    script = name == PROGRAM and not flags
    module = (
        (_PYTHON.fullmatch(name) or argv[0] == sys.executable)
        and flags[-2:] == ("-m", "ldd_mcp")
        and all(map(_HARMLESS_FLAG.fullmatch, flags[:-2]))
    )
    is_ours = script or module or start in _PORTABLE
    return Invocation(start, tuple(argv[at + 1 :])) if is_ours else None


def invocation_in(entry: Any, action: str) -> Invocation | None:
    """Our command, if that is what an entry with `command` and perhaps `args` runs."""
    if not isinstance(entry, dict):
        return None
    command, arguments = entry.get("command"), entry.get("args", [])
    if not isinstance(arguments, list):
        return None
    return _recognize(command if isinstance(command, list) else [command, *arguments], action)


def hook_in(entry: dict[str, Any]) -> Invocation | None:
    """Our hook, if an entry runs that and nothing else, with no arguments but ours."""
    keys = reversed(LINE_KEYS) if is_windows() else LINE_KEYS
    found = [_recognize(_words_of(str(entry[key])), "hook") for key in keys if key in entry]
    if "args" in entry:
        found = [invocation_in(entry, "hook")]
    plain = (each and len(split_option(each.options, "--client")[1]) == 1 for each in found)
    return found[0] if found and all(plain) else None


def _words_of(line: str) -> list[str]:
    """The words of a line that `install` wrote, on either kind of system. Else none."""
    line = line.removesuffix(_IGNORE_FAILURE).removesuffix(_EXIT_ZERO)
    if windows := _WINDOWS_LINE.fullmatch(line):
        program = (
            (windows["single"] or "").replace("''", "'") or windows["double"] or windows["bare"]
        )
        return [program, *windows["words"].split()]
    with suppress(ValueError):
        if shlex.join(words := shlex.split(line)) == line:
            return words
    return []


def local_start() -> tuple[str, ...]:
    """Starts this very ldd-mcp, whatever the PATH. For files that stay on this machine."""
    return (python_path(), *PYTHON_FLAGS)


def shared_start(portable: tuple[str, ...], earlier: Invocation | None) -> tuple[str, ...]:
    """For files that a team may commit. Windows has no `sh`, so there it takes the PATH."""
    # The bare name stays where it works, or a mixed team would change it back and forth.
    keep_bare = earlier and earlier.start == (PROGRAM,) and shutil.which(PROGRAM)
    return (PROGRAM,) if keep_bare or is_windows() else portable


def is_windows() -> bool:
    return sys.platform == "win32"


def posix_line(argv: Sequence[str], *, borrowed: bool = False) -> str:
    """A hook's line that cannot fail. A `borrowed` one may be run in PowerShell, with no `sh`."""
    if tuple(argv[: len(PORTABLE_HOOK)]) == PORTABLE_HOOK:
        return shlex.join(argv) + (_EXIT_ZERO if borrowed else "")
    return shlex.join(argv) + _IGNORE_FAILURE


def powershell_line(argv: Sequence[str]) -> str:
    """The same for Windows. With the bare name of the program, `sh` can run it too."""
    program, *words = argv
    if program != PROGRAM:
        # A quoted program is a plain string unless `&` comes first.
        program = "& '{}'".format(program.replace("'", "''"))
    return " ".join([program, *words]) + _EXIT_ZERO


def serve_options(
    project: str | None, checks: Mapping[str, str], earlier: Sequence[str] = ()
) -> list[str]:
    """Options of an earlier entry stay, unless `project` or `checks` replaces them."""
    options = list(earlier)
    wanted = {
        "--project": [project] if project else [],
        "--check": [f"{name}={command}" for name, command in checks.items()],
    }
    for name, values in wanted.items():
        present, others = split_option(options, name)
        if values and values != present:
            options = others + [word for value in values for word in (name, value)]
    return options


def split_option(words: Sequence[str], name: str) -> tuple[list[str], list[str]]:
    """The values of one option, and all the other words."""
    values, others, rest = [], [], iter(words)
    for word in rest:
        if word == name:
            values.append(next(rest, ""))
        elif word.startswith(f"{name}="):
            values.append(word.partition("=")[2])
        else:
            others.append(word)
    return values, others
