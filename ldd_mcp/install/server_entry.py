"""Adding, updating and removing our server in a client's settings."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ldd_mcp.clients.fields import object_at
from ldd_mcp.clients.settings import SERVER, WORKSPACE
from ldd_mcp.errors import LddError
from ldd_mcp.install.command import (
    PORTABLE_SERVER,
    PORTABLE_SERVER_ELSEWHERE,
    Invocation,
    invocation_in,
    local_start,
    serve_options,
    shared_start,
    split_option,
)
from ldd_mcp.install.pending_edits import PendingEdits
from ldd_mcp.install.target import Target
from ldd_mcp.masking.mask import mask
from ldd_mcp.text import Json, one_line, quoted

#: Every client passes these on, or the shell sets them.
_ALWAYS_SET = ("HOME", "PATH", "PWD", "SHELL", "USER")


def server_entry(pending: PendingEdits, target: Target) -> Any:
    """What the client's settings hold under our server's name, if anything."""
    with pending.editing(target.settings.config, target.settings.syntax) as config:
        return config.get((target.settings.table, SERVER))


def register(
    pending: PendingEdits, target: Target, checks: Mapping[str, str], variables: Sequence[str]
) -> list[str]:
    """Returns notes. Only the command is ours to change: the rest of an entry is the user's."""
    settings, entry = target.settings, server_entry(pending, target)
    earlier = invocation_in(entry, "serve")
    if entry is not None and earlier is None:
        raise LddError(
            f"{settings.config} has a server named {SERVER} that ldd-mcp did not register, "
            "so it is left alone. Rename or remove that entry and run this again."
        )
    place, keys = (
        (settings.table, SERVER),
        target.client.server_keys(_argv(target, checks, earlier)),
    )
    named = list(dict.fromkeys([*variables, *_variables_in(checks)]))
    with pending.editing(settings.config, settings.syntax) as config:
        if earlier is None:
            config.put(place, {**keys, **settings.defaults})
        for key, value in keys.items():
            config.put((*place, key), value)
        for path, value in target.client.passing_on(config.get(place), named).items():
            config.put((*place, *path), value)
    # Shown, since the entry may have come with a repository.
    kept = earlier.checks if earlier and not checks else {}
    return [f"The entry keeps its check {quoted(mask(f'{n}={c}'))}." for n, c in kept.items()]


def unregister(pending: PendingEdits, target: Target) -> list[str]:
    """Returns notes. An entry that holds settings of the user's, a key perhaps, stays."""
    settings, entry = target.settings, server_entry(pending, target)
    if entry is None:
        return []
    if (invocation := invocation_in(entry, "serve")) is None:
        return [f"The server named {SERVER} is not ours, so it is left alone."]
    if added := _users_settings(target, entry, invocation):
        return [
            f"The server {SERVER} in {target.scope.show(settings.config)} holds settings of yours "
            f"({one_line(', '.join(added), 200)}), so it is left alone. Remove it by hand."
        ]
    with pending.editing(settings.config, settings.syntax) as config:
        config.remove((settings.table, SERVER))
    return []


def _users_settings(target: Target, entry: Json, invocation: Invocation) -> list[str]:
    """The names of an entry's settings that no flag of `install` writes."""
    options = split_option(split_option(invocation.options, "--check")[1], "--project")[1]
    ours = {"command", "args", "env_vars"}
    reference = target.client.variable_reference
    if all(
        value == reference.replace("NAME", name) for name, value in object_at(entry, "env").items()
    ):
        ours.add("env")
    defaults = target.settings.defaults
    changed = [key for key in entry if key not in ours and entry[key] != defaults.get(key)]
    return ["args", *changed] if options else changed


def _argv(target: Target, checks: Mapping[str, str], earlier: Invocation | None) -> list[str]:
    scope, elsewhere = target.scope, target.settings.starts_elsewhere
    options = list(earlier.options) if earlier else []
    start, project = local_start(), None
    if scope.git_folder:
        start = shared_start(PORTABLE_SERVER_ELSEWHERE if elsewhere else PORTABLE_SERVER, earlier)
        named, others = split_option(options, "--project")
        # Written before the folder was in git.
        options = others if named == [str(scope.root)] else options
    elif not scope.user:
        # Outside git, nothing else marks the project's root.
        project = str(scope.root)
    if elsewhere:
        project = None if split_option(options, "--project")[0] else WORKSPACE
    return [*start, "serve", *serve_options(project, checks, options)]


def _variables_in(checks: Mapping[str, str]) -> list[str]:
    """The variables of this shell that the checks' commands refer to."""
    names = (name for command in checks.values() for name in re.findall(r"\$\{?(\w+)", command))
    return [name for name in names if name in os.environ and name not in _ALWAYS_SET]
