"""Why a correct set-up may still not reach the agent. `install` and `doctor` both report it."""

from collections.abc import Iterator
from typing import Any

from ldd_mcp.clients.settings import PLUGIN, read_setting
from ldd_mcp.install.command import invocation_in
from ldd_mcp.install.hooks import hooks_in
from ldd_mcp.install.pending_edits import PendingEdits
from ldd_mcp.install.server_entry import server_entry
from ldd_mcp.install.target import Target
from ldd_mcp.runs.lines import hidden_status
from ldd_mcp.text import quoted


def cautions(pending: PendingEdits, target: Target) -> Iterator[str]:
    client, settings = target.client, target.settings
    yield from client.cautions(target.scope)
    for file in settings.hook_files:
        yield from client.hook_cautions(
            file.path, [hook.placed for hook in hooks_in(pending, file)]
        )
        if file.shells == "each" and read_setting(file.path, "disableAllHooks"):
            yield f"disableAllHooks is set in {target.scope.show(file.path)}, so its hooks are off."
    yield from _check_cautions(target, server_entry(pending, target))
    if client.plugin_folder(target.scope.root):
        yield (
            f"The plugin {PLUGIN} is on too, so the agent sees each tool and skill twice. "
            f"Keep one: `ldd-mcp uninstall {target.arguments}` leaves the plugin."
        )
    if not client.tried:
        yield f"The hooks follow {client.title}'s documents, and are untried in it."


def _check_cautions(target: Target, entry: Any) -> Iterator[str]:
    invocation = invocation_in(entry, "serve")
    checks = invocation.checks if invocation else {}
    for name, command in checks.items():
        if why := hidden_status(command):
            yield f"Check {quoted(name)}: {why}."
    if checks and target.client.bare_environment:
        yield (
            f"{target.client.title} gives the server, and so its checks, a bare environment: "
            "HOME, PATH and the variables that its entry names. Pass on any other that a check "
            f"needs, as in `ldd-mcp install {target.arguments} --env PYTHONPATH`."
        )
