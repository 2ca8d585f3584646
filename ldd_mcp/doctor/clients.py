"""Checks on each client that is set up. A project's settings come with its repository and are
not trusted: they cannot make us start their own programs, or choose a program's environment."""

import os
import re
import shutil
import sys
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

from ldd_mcp.doctor.finding import Finding
from ldd_mcp.doctor.probe import probe
from ldd_mcp.errors import LddError
from ldd_mcp.hooks.run import EVENTS
from ldd_mcp.install import skills
from ldd_mcp.install.client_settings import PLUGIN, cautions, plugin_folder, setting
from ldd_mcp.install.clients import FORWARDED, NAMES, SERVER, WORKSPACE, Client, Scope, client
from ldd_mcp.install.command import Invocation, hook_in, serve_argv, server_in
from ldd_mcp.install.pending_edits import Draft
from ldd_mcp.install.plan import is_installed, our_hooks
from ldd_mcp.install.skills import Receipt
from ldd_mcp.text import quoted

_SECRET = re.compile("TOKEN|SECRET|PASSW|KEY|AUTH|CREDENTIAL", re.IGNORECASE)
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


async def check_clients(root: Path) -> AsyncIterator[Finding]:
    seen = False
    for name in NAMES:
        for user in (False, True):
            async for finding in _check(client(name, Scope(root, user))):
                seen = True
                yield finding
        if folder := plugin_folder(name, root):
            seen = True
            yield await _check_plugin(client(name, Scope(root, user=True)), folder)
    if not seen:
        try:
            yield Finding("ok", "Server", await probe(serve_argv(None, {}), root, {}))
        except LddError as error:
            yield Finding("fault", "Server", f"{error} Install ldd-mcp again.")
        yield Finding("note", "Clients", "None is set up here. Run `ldd-mcp install`.")


async def _check(target: Client) -> AsyncIterator[Finding]:
    draft = Draft(target.scope)
    installed = is_installed(draft, target)
    try:
        with draft.editing(target.config, target.syntax) as config:
            entry = config.get((target.table, SERVER))
    except LddError as error:
        yield Finding("fault" if installed else "note", target.label, str(error))
        return
    if entry is None and target.name == "claude" and target.scope.user:
        # Where `claude mcp add` puts a server unless told otherwise.
        place = ("projects", str(target.scope.root), target.table, SERVER)
        entry = setting(target.config, target.syntax, *place)
    if entry is None:
        if _is_on_receipt(draft, target):
            text = f"{target.config} no longer has the server. {_reinstall(target)}"
            yield Finding("fault", target.label, text)
        return
    yield await _check_server(target, entry)
    if server_in(entry):
        for finding in (*_check_hooks(draft, target), *_check_skills(draft, target)):
            yield finding
        for caution in cautions(target):
            yield Finding("note", target.label, caution)


async def _check_server(target: Client, entry: Any) -> Finding:
    invocation = server_in(entry)
    if invocation is None:
        if isinstance(entry, dict) and "command" not in entry and {"url", "httpUrl"} & set(entry):
            return Finding("note", target.label, f"{SERVER} is a remote server, and is not tested.")
        text = (
            f"The server named {SERVER} in {target.config} runs a command that is not ours, so "
            f"it was not started. Rename or remove that entry. {_reinstall(target)}"
        )
        return Finding("fault", target.label, text)
    if entry.get("enabled") is False or entry.get("disabled") is True:
        text = f"The server is switched off in {target.config}. Switch it on there."
        return Finding("fault", target.label, text)
    try:
        argv = _safe_argv(invocation, target)
        # Cursor may start a user's server in the home folder.
        cwd = target.scope.base if target.name == "cursor" else target.scope.root
        env = _environment(target, entry)
        text = await probe(argv, cwd, env, legacy=target.name not in ("claude", "codex"))
    except LddError as error:
        return Finding("fault", target.label, f"{error} {_reinstall(target)}")
    if checks := [check.partition("=")[0] for check in invocation.option("--check")]:
        text += f" Checks: {', '.join(checks)}."
    return Finding("ok", target.label, text)


def _safe_argv(invocation: Invocation, target: Client) -> list[str]:
    program = _locate(invocation, target)
    root = target.scope.root
    ours = program.parent == Path(sys.executable).parent.resolve()
    if not (target.scope.user or ours) and program.is_relative_to(root):
        raise LddError(f"{program} is inside the project and is not this ldd-mcp, so was not run.")
    if "--http" in invocation.options:
        raise LddError("The entry passes --http, where the client expects stdio. Remove that.")
    # Without -P, `python -m` would run a folder named ldd_mcp in the project.
    flags = ("-P", *invocation.flags) if invocation.flags else ()
    options = [word.replace(WORKSPACE, str(root)) for word in invocation.options]
    return [str(program), *flags, "serve", *options]


def _locate(invocation: Invocation, target: Client) -> Path:
    name = invocation.program
    if not target.scope.user and Path(name).name != name:
        name = str(target.scope.root / name)
    found = shutil.which(name) if name.isprintable() else None
    if found is None:
        raise LddError(f"The program {quoted(invocation.program, 200)} is missing.")
    # Only the folder is resolved: an environment's python is a link, known by where it stands.
    return Path(found).parent.resolve() / Path(found).name


def _environment(target: Client, entry: dict[str, Any]) -> dict[str, str]:
    """Over HOME, PATH and the few others that the SDK, like every client, always passes."""
    if target.name == "codex":
        asked = entry.get("env_vars")
        names = asked if isinstance(asked, list) else []
        env = {name: value for name, value in os.environ.items() if name in names}
    elif target.name == "gemini":
        env = {name: value for name, value in os.environ.items() if not _SECRET.search(name)}
    elif target.name in ("cursor", "vscode"):
        # An editor started from the desktop has none of this shell's variables.
        env = {}
    else:
        env = dict(os.environ)
    given = entry.get("env") or entry.get("environment")
    for name, value in given.items() if isinstance(given, dict) else ():
        if target.scope.user or name in FORWARDED:
            text = str(value).replace(WORKSPACE, str(target.scope.root))
            env[name] = _VARIABLE.sub(lambda match: os.environ.get(match[1], match[2] or ""), text)
    return env


def _check_hooks(draft: Draft, target: Client) -> Iterator[Finding]:
    if target.hooks is None:
        return
    missing = []
    try:
        with draft.editing(target.hooks, target.syntax) as settings:
            for name, event in EVENTS.items():
                place = next(our_hooks(settings, event.claude_name), None)
                if invocation := place and hook_in(settings.get(place)):
                    _locate(invocation, target)
                else:
                    missing.append(name)
    except LddError as error:
        yield Finding("fault", target.label, f"Hooks: {error} {_reinstall(target)}")
        return
    if missing:
        text = f"Hooks are missing: {', '.join(missing)}. {_reinstall(target)}"
        yield Finding("note", target.label, text)


def _check_skills(draft: Draft, target: Client) -> Iterator[Finding]:
    try:
        left_alone = skills.place(draft, target.skills, Receipt.read(draft, target.skills))
    except LddError as error:
        yield Finding("fault", target.label, str(error))
        return
    if draft.take():
        text = f"Skills in {target.skills} are missing or out of date. {_reinstall(target)}"
        yield Finding("note", target.label, text)
    for note in left_alone:
        yield Finding("note", target.label, note)


async def _check_plugin(target: Client, folder: Path) -> Finding:
    subject = f"{target.title} (plugin)"
    # `run` starts what the plugin would, but never builds it.
    argv = ["sh", str(folder / "plugin" / "launch"), "run", "serve"]
    env = _environment(target, {"env_vars": [*FORWARDED, "XDG_CACHE_HOME"]})
    try:
        return Finding("ok", subject, await probe(argv, target.scope.root, env))
    except LddError as error:
        return Finding("fault", subject, f"{error} Failing that, install {PLUGIN} again.")


def _is_on_receipt(draft: Draft, target: Client) -> bool:
    try:
        return target.arguments in Receipt.read(draft, target.skills).clients
    except LddError:
        return False


def _reinstall(target: Client) -> str:
    return f"Run `ldd-mcp install {target.arguments}`."
