"""Where a client keeps its settings, and the form they take."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ldd_mcp.clients.fields import parse_object
from ldd_mcp.errors import LddError
from ldd_mcp.files import read_text
from ldd_mcp.project import find_project, from_environment

SERVER = "ldd"
MARKETPLACE = "ldd-mcp"
PLUGIN = f"{SERVER}@{MARKETPLACE}"
#: Editors replace this with the open folder.
WORKSPACE = "${workspaceFolder}"
#: What the server reads from its environment, for the clients that pass on nothing unasked.
FORWARDED = ("LDD_PROJECT", "LDD_MODEL", "LDD_EMBEDDING_MODEL", "OPENAI_BASE_URL", "OPENAI_API_KEY")
#: Seconds. A hook that hangs is ended long before a client's own limit.
HOOK_TIMEOUT = 10

Syntax = Literal["json", "jsonc", "toml"]


@dataclass(frozen=True)
class Scope:
    """A project, or with `user` everything that this user opens."""

    root: Path
    user: bool = False

    @property
    def base(self) -> Path:
        return Path.home() if self.user else self.root

    @cached_property
    def git_folder(self) -> Path | None:
        """Set when the settings lie in a repository, where a team may commit them."""
        return None if self.user else find_project(self.root).git_folder

    @property
    def shared_skills(self) -> Path:
        """One copy for all the clients that read it, each of which would list two copies twice."""
        return self.base / ".agents" / "skills"

    def folder(self, variable: str, default: Path) -> Path:
        """`default`, unless the user has moved their own settings with this variable."""
        named = from_environment(variable) if self.user else None
        return Path(named).expanduser().absolute() if named else default

    def show(self, path: Path) -> str:
        for base in (self.base, self.base.resolve()):
            if path.is_relative_to(base):
                return ("~/" if self.user else "") + path.relative_to(base).as_posix()
        return str(path)


class HookFile(NamedTuple):
    path: Path
    syntax: Syntax = "jsonc"
    #: Entries stand directly under their event, and not in groups that share a matcher.
    flat: bool = False
    #: The file is meant for one machine, so it may hold that machine's paths.
    private: bool = False
    #: Whose line an entry holds: this `system`'s shell's; the same, but `named` on Windows, where
    #: the client has two; or one for `each`, under `bash` and `powershell`.
    shells: Literal["system", "named", "each"] = "system"
    #: What a new entry holds besides its command, and what the file must hold besides its hooks.
    entry_defaults: Mapping[str, Any] = {"type": "command", "timeout": HOOK_TIMEOUT}
    file_defaults: Mapping[str, Any] = {}


class ClientSettings(NamedTuple):
    """One client's files in one scope."""

    config: Path
    #: The key in `config` that holds the servers.
    table: str
    skills: Path
    #: Paths that show the client is in use.
    signs: tuple[Path, ...]
    syntax: Syntax = "jsonc"
    #: What a new server entry holds besides its command.
    defaults: Mapping[str, Any] = {"type": "stdio"}
    #: New hooks go in the first. Ours are taken out of the others.
    hook_files: tuple[HookFile, ...] = ()
    #: Where the script goes, if its hooks are a JavaScript plugin.
    hook_script: Path | None = None
    #: The client may start the server in the home folder, so the entry must name the project.
    starts_elsewhere: bool = False
    #: Keys in `config` under which the client's own commands may have put the server.
    other_place: tuple[str, ...] = ()


class PlacedHook(NamedTuple):
    """One of our hooks, as it stands in a file."""

    #: The keys down to the entry, from `hooks`.
    place: tuple[str | int, ...]
    entry: dict[str, Any]
    matcher: Any


def read_setting(path: Path, *keys: str) -> Any:
    """A value in a TOML or JSON file, or None if it is not there to be read."""
    import tomllib  # Slow to load, and no hook reads a client's settings.

    try:
        text = read_text(path) if path.is_file() else ""
        # Copilot opens its own JSON with lines of comment.
        uncommented = re.sub(r"(?m)^[ \t]*//.*", "", text)
        value: Any = tomllib.loads(text) if path.suffix == ".toml" else parse_object(uncommented)
    except (LddError, OSError, ValueError, RecursionError):
        return None
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def first_setting(files: Iterable[Path], *keys: str) -> Any:
    """From the first of these files that has it."""
    values = (read_setting(path, *keys) for path in files)
    return next((value for value in values if value is not None), None)


def newest_plugin(home: Path) -> Path | None:
    """The copy of our plugin that a client with this settings folder installed last."""
    versions = (home / "plugins" / "cache" / MARKETPLACE / SERVER).glob("*/")
    return max(versions, key=lambda folder: folder.stat().st_mtime, default=None)
