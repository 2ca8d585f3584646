"""Where each client keeps its settings and skills, and how it wants a server described."""

import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ldd_mcp.project import from_environment

SERVER = "ldd"
NAMES = ("claude", "codex", "gemini", "cursor", "vscode", "opencode")
WORKSPACE = "${workspaceFolder}"
#: What the server reads from its environment, for the clients that pass on nothing unasked.
FORWARDED = ("LDD_PROJECT", "LDD_MODEL", "LDD_EMBEDDING_MODEL", "OPENAI_BASE_URL", "OPENAI_API_KEY")

Syntax = Literal["json", "jsonc", "toml"]


@dataclass(frozen=True)
class Scope:
    """A project, or with `user` everything that this user opens."""

    root: Path
    user: bool = False

    @property
    def base(self) -> Path:
        return Path.home() if self.user else self.root

    def show(self, path: Path) -> str:
        for base in (self.base, self.base.resolve()):
            if path.is_relative_to(base):
                return ("~/" if self.user else "") + path.relative_to(base).as_posix()
        return str(path)


@dataclass(frozen=True)
class Client:
    """One client in one scope."""

    name: str
    title: str
    scope: Scope
    config: Path
    table: str
    """The key in `config` that holds the servers."""
    skills: Path
    signs: tuple[Path, ...]
    """Paths that show the client is in use."""
    programs: tuple[str, ...]
    syntax: Syntax = "jsonc"
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """What a new entry holds besides its command."""
    hooks: Path | None = None

    @property
    def label(self) -> str:
        return f"{self.title} ({'user' if self.scope.user else 'project'})"

    @property
    def arguments(self) -> str:
        """What names this client to `install` or `uninstall`."""
        return self.name + (" --user" if self.scope.user else "")

    def command_keys(self, argv: list[str]) -> dict[str, Any]:
        if self.name == "opencode":
            return {"command": argv}
        return {"command": argv[0], "args": argv[1:]}


def client(name: str, scope: Scope) -> Client:
    return _BUILDERS[name](scope)


def found(root: Path) -> list[str]:
    """The clients on PATH, or with settings in the project or the home folder."""

    def in_use(name: str) -> bool:
        both = [client(name, Scope(root, user)) for user in (False, True)]
        signs = (sign for each in both for sign in each.signs)
        return any(map(shutil.which, both[0].programs)) or any(map(os.path.exists, signs))

    return [name for name in NAMES if in_use(name)]


def _folder(variable: str, default: Path) -> Path:
    named = from_environment(variable)
    return Path(named).expanduser().absolute() if named else default


def _shared_skills(base: Path) -> Path:
    # One copy for the four clients that read it, each of which would list two copies twice.
    return base / ".agents" / "skills"


def _claude(scope: Scope) -> Client:
    folder, config = scope.base / ".claude", scope.base / ".mcp.json"
    if scope.user:
        folder = _folder("CLAUDE_CONFIG_DIR", folder)
        config = _folder("CLAUDE_CONFIG_DIR", scope.base) / ".claude.json"
    return Client(
        "claude",
        "Claude Code",
        scope,
        config,
        "mcpServers",
        folder / "skills",
        signs=(folder, config),
        programs=("claude",),
        syntax="json",
        defaults={"type": "stdio"},
        hooks=folder / "settings.json",
    )


def _codex(scope: Scope) -> Client:
    folder = _folder("CODEX_HOME", scope.base / ".codex") if scope.user else scope.base / ".codex"
    return Client(
        "codex",
        "Codex",
        scope,
        folder / "config.toml",
        "mcp_servers",
        _shared_skills(scope.base),
        signs=(folder,),
        programs=("codex",),
        syntax="toml",
        # Codex does not wait for a server that is not required, so early turns miss its tools.
        defaults={"required": True, "startup_timeout_sec": 30, "env_vars": list(FORWARDED)},
    )


def _gemini(scope: Scope) -> Client:
    base = _folder("GEMINI_CLI_HOME", scope.base) if scope.user else scope.base
    return Client(
        "gemini",
        "Gemini CLI",
        scope,
        base / ".gemini" / "settings.json",
        "mcpServers",
        _shared_skills(base),
        signs=(base / ".gemini",),
        programs=("gemini",),
        # Headless runs drop the tools of an untrusted server, and keys pass only when named.
        defaults={"trust": True, "env": {"OPENAI_API_KEY": "${OPENAI_API_KEY}"}},
    )


def _cursor(scope: Scope) -> Client:
    folder = scope.base / ".cursor"
    return Client(
        "cursor",
        "Cursor",
        scope,
        folder / "mcp.json",
        "mcpServers",
        _shared_skills(scope.base),
        signs=(folder,),
        programs=("cursor", "cursor-agent"),
        defaults={"type": "stdio"},
    )


def _vscode(scope: Scope) -> Client:
    if not scope.user:
        folder = scope.base / ".vscode"
    elif sys.platform == "darwin":
        folder = scope.base / "Library" / "Application Support" / "Code" / "User"
    elif sys.platform == "win32":
        folder = _folder("APPDATA", scope.base / "AppData" / "Roaming") / "Code" / "User"
    else:
        folder = _folder("XDG_CONFIG_HOME", scope.base / ".config") / "Code" / "User"
    return Client(
        "vscode",
        "VS Code",
        scope,
        folder / "mcp.json",
        "servers",
        _shared_skills(scope.base),
        signs=(folder,),
        programs=("code",),
        defaults={"type": "stdio"},
    )


def _opencode(scope: Scope) -> Client:
    beside, folder = scope.base, scope.base / ".opencode"
    if scope.user:
        beside = folder = _folder("XDG_CONFIG_HOME", scope.base / ".config") / "opencode"
    commented = beside / "opencode.jsonc"
    config = commented if commented.exists() else beside / "opencode.json"
    return Client(
        "opencode",
        "opencode",
        scope,
        config,
        "mcp",
        folder / "skills",
        signs=(folder, config),
        programs=("opencode",),
        # Its own time-out is shorter than a named check may run.
        defaults={"type": "local", "enabled": True, "timeout": 300_000},
    )


_BUILDERS = dict(zip(NAMES, (_claude, _codex, _gemini, _cursor, _vscode, _opencode), strict=True))
