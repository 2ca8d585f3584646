"""The command that a client runs: building it, and knowing one of ours when we see it."""

import json
import re
import shlex
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from ldd_mcp.errors import LddError

#: -E and -P keep a project's PYTHONPATH and its own files from standing in for our imports.
PYTHON_FLAGS = ("-E", "-P", "-m", "ldd_mcp")

_PYTHON = re.compile(r"(python|pypy)[\d.]*t?")
_HARMLESS_FLAG = re.compile(r"-[BEIPsu]+")
_THROWAWAY = re.compile(
    r"/(archive|builds|environments)-v\d+/|/pipx/\.?cache/|/(\.cache|caches)/pipx/", re.IGNORECASE
)


@dataclass(frozen=True)
class Invocation:
    """A command line that runs ldd-mcp."""

    program: str
    flags: tuple[str, ...]
    """What Python itself is given. Empty for the `ldd-mcp` script."""
    options: tuple[str, ...]

    def option(self, name: str) -> list[str]:
        return split_option(self.options, name)[0]


def recognise(argv: list[str], action: str) -> Invocation | None:
    """`argv`, if it has the shape of `ldd-mcp ACTION` or `python -m ldd_mcp ACTION`."""
    if action not in argv[1:]:
        return None
    at = argv.index(action, 1)
    program, flags = argv[0], tuple(argv[1:at])
    # A Windows path takes either separator.
    name = PureWindowsPath(program).name.lower().removesuffix(".exe")
    script = name == "ldd-mcp" and not flags
    module = (
        (_PYTHON.fullmatch(name) or program == sys.executable)
        and flags[-2:] == ("-m", "ldd_mcp")
        and all(map(_HARMLESS_FLAG.fullmatch, flags[:-2]))
    )
    return Invocation(program, flags, tuple(argv[at + 1 :])) if script or module else None


def server_in(entry: Any) -> Invocation | None:
    """Our server's command, if that is what a client's entry runs."""
    if not isinstance(entry, dict):
        return None
    command, arguments = entry.get("command"), entry.get("args", [])
    if not isinstance(arguments, list):
        return None
    argv: list[Any] = command if isinstance(command, list) else [command, *arguments]
    return recognise(argv, "serve") if all(isinstance(word, str) for word in argv) else None


def hook_in(entry: Any) -> Invocation | None:
    """Our hook's command, if that is what a hook's entry runs."""
    command = entry.get("command") if isinstance(entry, dict) else None
    try:
        return recognise(shlex.split(command), "hook") if isinstance(command, str) else None
    except ValueError:
        return None


def serve_argv(
    project: str | None, checks: Mapping[str, str], earlier: Invocation | None = None
) -> list[str]:
    """Options of an earlier entry stay, unless `project` or `checks` replaces them."""
    options = list(earlier.options if earlier else ())
    wanted = {
        "--project": [project] if project else [],
        "--check": [f"{name}={command}" for name, command in checks.items()],
    }
    for name, values in wanted.items():
        present, others = split_option(tuple(options), name)
        if values and values != present:
            options = others + [word for value in values for word in (name, value)]
    return [_python(), *PYTHON_FLAGS, "serve", *options]


def hook_line(event: str) -> str:
    # A teammate's clone, or an environment since deleted, lacks this interpreter.
    return shlex.join([_python(), *PYTHON_FLAGS, "hook", event]) + " || true"


def split_option(words: tuple[str, ...], name: str) -> tuple[list[str], list[str]]:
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


def require_lasting_installation() -> None:
    """Refuse to register a command that a client could not run, now or after a cache is cleaned."""
    if _THROWAWAY.search(Path(sys.prefix).as_posix() + "/"):
        fault = f"runs from {sys.prefix}, a temporary environment that a client cannot rely on"
    elif not _importable_anywhere():
        fault = f"is not installed for {sys.executable}, so a client could not start it"
    else:
        return
    source = shlex.quote(_source())
    raise LddError(
        f"This ldd-mcp {fault}. Run `uv tool install {source}` or `pipx install {source}`, "
        "then `ldd-mcp install` again."
    )


def _python() -> str:
    """This interpreter, by one name however it was started, so that a rerun changes nothing."""
    plain = Path(sys.executable).with_name("python")
    return str(plain) if plain.exists() and plain.samefile(sys.executable) else sys.executable


def _importable_anywhere() -> bool:
    argv = [sys.executable, *PYTHON_FLAGS[:2], "-c", "import ldd_mcp.errors"]
    return subprocess.run(argv, capture_output=True, check=False).returncode == 0


def _source() -> str:
    """Where this copy came from. Never the bare name, which a stranger may hold on an index."""
    from importlib import metadata

    try:
        origin = json.loads(metadata.distribution("ldd-mcp").read_text("direct_url.json") or "")
        return ("git+" if "vcs_info" in origin else "") + str(origin["url"])
    except (metadata.PackageNotFoundError, ValueError, KeyError):
        return "PATH_TO_YOUR_CLONE"
