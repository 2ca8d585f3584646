"""What a client's own settings say about whether it will load us. Only ever read."""

from pathlib import Path
from typing import Any

from ldd_mcp.errors import LddError
from ldd_mcp.install.clients import SERVER, Client, Scope, Syntax, client
from ldd_mcp.install.pending_edits import Draft
from ldd_mcp.project import find_project

MARKETPLACE = "ldd-mcp"
PLUGIN = f"{SERVER}@{MARKETPLACE}"


def setting(path: Path, syntax: Syntax, *keys: str) -> Any:
    """A value in a settings file, or None if it is not there to be read."""
    try:
        with Draft(Scope(path.parent)).editing(path, syntax) as document:
            return document.get(keys)
    except LddError:
        return None


def cautions(target: Client) -> list[str]:
    """What may still stand between a sound entry and the agent."""
    root, notes = target.scope.root, []
    if target.name == "codex" and not target.scope.user and not _codex_trusts(root):
        notes.append(
            "Codex reads a project's settings only once you trust the folder. Start `codex` here "
            "and accept its prompt, or run `ldd-mcp install codex --user`."
        )
    local = root / ".claude" / "settings.local.json"
    if target.name == "claude" and not target.scope.user:
        declined = setting(local, "json", "disabledMcpjsonServers")
        if isinstance(declined, list) and SERVER in declined:
            notes.append(
                f"The server was declined. Take {SERVER} out of disabledMcpjsonServers in {local}."
            )
    if plugin_folder(target.name, root):
        notes.append(
            f"The plugin {PLUGIN} is on too, so the agent sees each tool and skill twice. "
            f"Keep one: `ldd-mcp uninstall {target.arguments}` leaves the plugin."
        )
    return notes


def plugin_folder(name: str, root: Path) -> Path | None:
    """Where a client keeps our plugin, if it is installed and on."""
    user = client(name, Scope(root, user=True))
    if user.hooks:
        home, local = user.hooks.parent, root / ".claude"
        files = (local / "settings.local.json", local / "settings.json", user.hooks)
        choices = (setting(path, "json", "enabledPlugins", PLUGIN) for path in files)
        enabled = next((choice for choice in choices if choice is not None), False)
    elif name == "codex":
        home = user.config.parent
        enabled = setting(user.config, "toml", "plugins", PLUGIN, "enabled")
    else:
        return None
    versions = (home / "plugins" / "cache" / MARKETPLACE / SERVER).glob("*/") if enabled else ()
    return max(versions, key=lambda folder: folder.stat().st_mtime, default=None)


def _codex_trusts(root: Path) -> bool:
    config = client("codex", Scope(root, user=True)).config
    # A linked worktree shares the trust of the main one, where its store is too.
    folders = {root, find_project(root).folder.parent}
    levels = (setting(config, "toml", "projects", str(f), "trust_level") for f in folders)
    return "trusted" in levels
