"""Adding, updating and removing our server in a client's settings."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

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
from ldd_mcp.install.pending_edits import Document
from ldd_mcp.install.target import Target
from ldd_mcp.masking.mask import mask
from ldd_mcp.text import quoted

#: Every client passes these on, or the shell sets them.
_ALWAYS_SET = ("HOME", "PATH", "PWD", "SHELL", "USER")


def register(
    config: Document, target: Target, checks: Mapping[str, str], variables: Sequence[str]
) -> list[str]:
    """Returns notes. Only the command is ours to change: the rest of an entry is the user's."""
    place = (target.settings.table, SERVER)
    entry = config.get(place)
    earlier = invocation_in(entry, "serve")
    if entry is not None and earlier is None:
        raise LddError(
            f"{target.settings.config} has a server named {SERVER} that ldd-mcp did not register, "
            "so it is left alone. Rename or remove that entry and run this again."
        )
    keys = target.client.server_keys(_argv(target, checks, earlier))
    if earlier is None:
        config.put(place, {**keys, **target.settings.defaults})
    for key, value in keys.items():
        config.put((*place, key), value)
    named = list(dict.fromkeys([*variables, *_variables_in(checks)]))
    for path, value in target.client.passing_on(config.get(place), named).items():
        config.put((*place, *path), value)
    # Shown, since the entry may have come with a repository.
    kept = earlier.checks if earlier and not checks else {}
    return [f"The entry keeps its check {quoted(mask(f'{n}={c}'))}." for n, c in kept.items()]


def unregister(config: Document, target: Target, customised: list[Any]) -> list[str]:
    """Returns notes. An entry that held settings of the user's goes in `customised`."""
    place = (target.settings.table, SERVER)
    entry = config.get(place)
    invocation = invocation_in(entry, "serve")
    if invocation is None:
        foreign = f"The server named {SERVER} is not ours, so it is left alone."
        return [] if entry is None else [foreign]
    options = split_option(split_option(invocation.options, "--check")[1], "--project")[1]
    settings = {key: value for key, value in entry.items() if key not in ("command", "args")}
    if options or any(target.settings.defaults.get(k) != v for k, v in settings.items()):
        customised.append({SERVER: entry})
    config.remove(place)
    return []


def _argv(target: Target, checks: Mapping[str, str], earlier: Invocation | None) -> list[str]:
    scope, elsewhere = target.scope, target.settings.starts_elsewhere
    options = list(earlier.options) if earlier else []
    start, project = local_start(), None
    if scope.git_folder:
        start = shared_start(PORTABLE_SERVER_ELSEWHERE if elsewhere else PORTABLE_SERVER, earlier)
        named, others = split_option(options, "--project")
        # Written before the folder was in git, or by an earlier release.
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
