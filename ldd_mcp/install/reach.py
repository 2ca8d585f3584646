"""Whether personal lessons will be told outside this project."""

from contextlib import suppress
from pathlib import Path

from ldd_mcp.clients.registry import all_clients
from ldd_mcp.clients.settings import Scope
from ldd_mcp.errors import LddError
from ldd_mcp.install.hooks import hooks_in
from ldd_mcp.install.pending_edits import PendingEdits
from ldd_mcp.install.target import Target


def user_hooks_hint(root: Path) -> str | None:
    """How to install the hooks for the user, for each client that has them only in this project."""
    names = [
        client.name
        for client in all_clients()
        if _has_hooks(Target(client, Scope(root, False)))
        and not _has_hooks(Target(client, Scope(root, True)))
    ]
    commands = " and ".join(f"`ldd-mcp install {name} --user`" for name in names)
    return (
        f"The hooks are installed only in this project. For all, run {commands}." if names else None
    )


def _has_hooks(target: Target) -> bool:
    pending = PendingEdits(target.scope)
    with suppress(LddError):
        return any(hooks_in(pending, file) for file in target.settings.hook_files)
    return False
