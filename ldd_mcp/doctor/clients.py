"""Checks on each client that is set up, by `install` or by the plugin."""

from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

from ldd_mcp import __version__
from ldd_mcp.clients.client import all_clients
from ldd_mcp.clients.settings import PLUGIN, SERVER, Scope, read_setting
from ldd_mcp.doctor.diagnosis import Diagnosis
from ldd_mcp.doctor.launch import (
    environment,
    listed_hooks,
    locate,
    probe,
    safe_argv,
    working_folder,
)
from ldd_mcp.errors import LddError
from ldd_mcp.install.cautions import cautions
from ldd_mcp.install.command import invocation_in, local_start
from ldd_mcp.install.environment import path_caution
from ldd_mcp.install.hooks import hooks_in, placed_hooks
from ldd_mcp.install.pending_edits import PendingEdits
from ldd_mcp.install.plan import is_installed, is_on_receipt, others_using, plan_install
from ldd_mcp.install.server_entry import server_entry
from ldd_mcp.install.skills import RECEIPT
from ldd_mcp.install.target import Target


async def check_clients(root: Path) -> AsyncIterator[Diagnosis]:
    seen = False
    for client in all_clients():
        for user in (False, True):
            async for diagnosis in _check(Target(client, Scope(root, user))):
                seen = True
                yield diagnosis
        if folder := client.plugin_folder(root):
            seen = True
            async for diagnosis in _check_plugin(Target(client, Scope(root, user=True)), folder):
                yield diagnosis
    if not seen:
        try:
            yield Diagnosis("ok", "Server", await probe([*local_start(), "serve"], root, {}))
        except LddError as error:
            yield Diagnosis("fault", "Server", f"{error} Install ldd-mcp again.")
        yield Diagnosis("note", "Clients", "None is set up here. Run `ldd-mcp install`.")
    if caution := path_caution():
        yield Diagnosis("note", "Shell", caution)


async def _check(target: Target) -> AsyncIterator[Diagnosis]:
    pending, settings = PendingEdits(target.scope), target.settings
    if _is_anothers(pending, target):
        return
    try:
        entry = server_entry(pending, target)
    except LddError as error:
        yield Diagnosis(
            "fault" if is_installed(pending, target) else "note", target.label, str(error)
        )
        return
    if entry is None and settings.other_place:
        entry = read_setting(settings.config, *settings.other_place)
    if entry is None:
        if is_on_receipt(pending, target):
            text = f"{settings.config} no longer has the server. {_reinstall(target)}"
            yield Diagnosis("fault", target.label, text)
        return
    yield await _check_server(target, entry)
    if invocation_in(entry, "serve"):
        for diagnosis in _check_files(pending, target):
            yield diagnosis


def _is_anothers(pending: PendingEdits, target: Target) -> bool:
    """Of clients that share the server's file, those installed are checked, or else the first."""
    config = target.settings.config
    first = next(each for each in all_clients() if each.settings(target.scope).config == config)
    is_shared = first is not target.client or others_using(pending, target, config)
    return bool(is_shared) and not is_on_receipt(pending, target)


async def _check_server(target: Target, entry: Any) -> Diagnosis:
    invocation, config = invocation_in(entry, "serve"), target.settings.config
    if invocation is None:
        if isinstance(entry, dict) and "command" not in entry and {"url", "httpUrl"} & set(entry):
            return Diagnosis(
                "note", target.label, f"{SERVER} is a remote server, and is not tested."
            )
        text = (
            f"The server named {SERVER} in {config} runs a command that is not ours, so it was "
            f"not started. Rename or remove that entry. {_reinstall(target)}"
        )
        return Diagnosis("fault", target.label, text)
    if entry.get("enabled") is False or entry.get("disabled") is True:
        text = f"The server is switched off in {config}. Switch it on there."
        return Diagnosis("fault", target.label, text)
    try:
        argv, env = safe_argv(invocation, target), environment(target, entry)
        legacy = not target.client.discovers_servers
        text = await probe(argv, working_folder(target), env, legacy=legacy)
    except LddError as error:
        return Diagnosis("fault", target.label, f"{error} {_reinstall(target)}")
    if invocation.checks:
        text += f" Checks: {', '.join(invocation.checks)}."
    return Diagnosis("ok", target.label, text)


def _check_files(pending: PendingEdits, target: Target) -> Iterator[Diagnosis]:
    try:
        missing = _missing_hooks(pending, target)
    except LddError as error:
        yield Diagnosis("fault", target.label, f"Hooks: {error} {_reinstall(target)}")
        return
    for caution in cautions(pending, target):
        yield Diagnosis("note", target.label, caution)
    try:
        # What `install` would change is what is out of date. The plan is not carried out.
        plan = plan_install(pending, target, {})
    except LddError as error:
        yield Diagnosis("fault", target.label, str(error))
        return
    skills = target.settings.skills.resolve()
    stale = (
        skills if skills in change.path.parents else change.path
        for change in plan.changes
        if change.path.name != RECEIPT
    )
    if names := ", ".join(dict.fromkeys(map(target.scope.show, stale))):
        hooks = f" Hooks are missing: {', '.join(missing)}." if missing else ""
        text = f"The install is out of date in {names}.{hooks} {_reinstall(target)}"
        yield Diagnosis("note", target.label, text)
    for note in plan.notes:
        yield Diagnosis("note", target.label, note)


def _missing_hooks(pending: PendingEdits, target: Target) -> list[str]:
    """Events with no hook. Raises if a hook's program is gone."""
    if script := target.settings.hook_script:
        return [] if script.exists() else list(target.client.hooks)
    present = set()
    for file in target.settings.hook_files:
        for hook in hooks_in(pending, file):
            present.add(hook.key)
            if hook.invocation:
                locate(hook.invocation, target)
    wanted = target.client.registrations()
    return list(dict.fromkeys(event for event, hook in wanted if (hook.name, event) not in present))


async def _check_plugin(target: Target, folder: Path) -> AsyncIterator[Diagnosis]:
    client, subject = target.client, f"{target.client.title} (plugin)"
    # `run` starts what the plugin would, but never builds it.
    argv = ["sh", str(folder / "plugin" / "launch"), "run", "serve"]
    entry = read_setting(folder / "plugin" / "mcp.json", "mcpServers", SERVER)
    env = client.inherited_environment(entry if isinstance(entry, dict) else {})
    try:
        yield Diagnosis("ok", subject, await probe(argv, target.scope.root, env))
    except LddError as error:
        yield Diagnosis("fault", subject, f"{error} Failing that, install {PLUGIN} again.")
    hooks = list(placed_hooks(read_setting(folder / client.plugin_hooks, "hooks")))
    if len(hooks) < len(client.registrations()):
        text = f"The plugin is out of date, and lacks hooks of {__version__}. Update {PLUGIN}."
        yield Diagnosis("note", subject, text)
    for caution in client.hook_cautions(None, hooks):
        yield Diagnosis("note", subject, caution)
    if client.app_server and (diagnosis := await _check_trust(target, subject)):
        yield diagnosis


async def _check_trust(target: Target, subject: str) -> Diagnosis | None:
    """An approval also covers the plugin's contents, by a digest that only the client can make."""
    client = target.client
    repair = f"Start `{client.programs[0]}`, type /hooks and approve each."
    listed = await listed_hooks(client.app_server, target.scope.root)
    if listed is None:
        text = f"{client.title} could not be asked whether it still trusts the plugin's hooks."
        return Diagnosis("note", subject, f"{text} After an update: {repair}")
    ours = (hook for hook in listed if hook.get("pluginId") == PLUGIN)
    if any(hook.get("trustStatus") == "modified" for hook in ours):
        text = f"The plugin changed since its hooks were approved, so they do not run. {repair}"
        return Diagnosis("fault", subject, text)
    return None


def _reinstall(target: Target) -> str:
    return f"Run `ldd-mcp install {target.arguments}`."
