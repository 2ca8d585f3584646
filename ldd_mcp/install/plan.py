"""Installing for one client, and undoing it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ldd_mcp.errors import LddError
from ldd_mcp.hooks.run import EVENTS
from ldd_mcp.install import skills
from ldd_mcp.install.clients import SERVER, WORKSPACE, Client
from ldd_mcp.install.command import hook_in, hook_line, serve_argv, server_in
from ldd_mcp.install.jsonc import KeyPath
from ldd_mcp.install.pending_edits import Change, Document, Draft, apply
from ldd_mcp.install.skills import Receipt
from ldd_mcp.masking import mask
from ldd_mcp.text import quoted

#: Seconds. A hook that hangs is ended long before Claude Code's own limit.
HOOK_TIMEOUT = 10


@dataclass(frozen=True)
class Plan:
    client: Client
    changes: list[Change]
    notes: list[str]
    kept_folders: list[str]

    def carry_out(self) -> None:
        try:
            apply(self.changes)
        finally:
            for change in self.changes:
                self._prune(change.path)

    def _prune(self, path: Path) -> None:
        scope = self.client.scope
        for folder in _folders_above(path, scope.base.resolve()):
            if scope.show(folder) in self.kept_folders:
                return
            try:
                folder.rmdir()
            except FileNotFoundError:
                continue
            except OSError:
                return


def plan_install(draft: Draft, client: Client, checks: Mapping[str, str]) -> Plan:
    def steps(receipt: Receipt) -> list[str]:
        _note_empty_folders(client, receipt)
        with _editing(draft, client, receipt, client.config) as config:
            notes = _register(config, client, checks)
        if client.hooks:
            with _editing(draft, client, receipt, client.hooks) as settings:
                _add_hooks(settings)
        receipt.clients = sorted({*receipt.clients, client.arguments})
        return notes + skills.place(draft, client.skills, receipt)

    return _plan(draft, client, steps)


def plan_uninstall(draft: Draft, client: Client) -> Plan:
    def steps(receipt: Receipt) -> list[str]:
        notes = []
        with _editing(draft, client, receipt, client.config) as config:
            entry = config.get((client.table, SERVER))
            if server_in(entry):
                config.remove((client.table, SERVER))
            elif entry is not None:
                notes.append(f"The server named {SERVER} is not ours, so it is left alone.")
        if client.hooks:
            with _editing(draft, client, receipt, client.hooks) as settings:
                _remove_hooks(settings)
        if client.arguments in receipt.clients:
            receipt.clients.remove(client.arguments)
            if receipt.clients:
                notes.append(f"The skills stay for {', '.join(receipt.clients)}.")
        if not receipt.clients:
            notes += skills.withdraw(draft, client.skills, receipt)
        return notes

    return _plan(draft, client, steps)


def is_installed(draft: Draft, client: Client) -> bool:
    """Whether anything of ours may be there, even in a file that cannot be parsed."""
    mentions = {
        client.config: (b"ldd_mcp", b"ldd-mcp"),
        client.hooks: (b"ldd_mcp hook", b"ldd-mcp hook"),
        client.skills / skills.RECEIPT: (f'"{client.arguments}"'.encode(),),
    }
    for path, words in mentions.items():
        try:
            data = path and draft.read(path)
        except LddError:
            continue
        if data and any(word in data for word in words):
            return True
    return False


def our_hooks(settings: Document, event: str) -> Iterator[KeyPath]:
    """Where each hook of ours for one of Claude Code's events stands."""
    groups = settings.get(("hooks", event))
    for at, group in enumerate(groups if isinstance(groups, list) else ()):
        hooks = group.get("hooks") if isinstance(group, dict) else None
        for within, hook in enumerate(hooks if isinstance(hooks, list) else ()):
            if hook_in(hook):
                yield ("hooks", event, at, "hooks", within)


def _plan(draft: Draft, client: Client, steps: Callable[[Receipt], list[str]]) -> Plan:
    try:
        receipt = Receipt.read(draft, client.skills)
        notes = steps(receipt)
        receipt.write(draft, client.skills)
    except LddError:
        draft.discard()
        raise
    return Plan(client, draft.take(), notes, receipt.folders)


def _editing(
    draft: Draft, client: Client, receipt: Receipt, path: Path
) -> AbstractContextManager[Document]:
    empties = receipt.empties.setdefault(client.scope.show(path), {})
    return draft.editing(path, client.syntax, empties)


def _register(config: Document, client: Client, checks: Mapping[str, str]) -> list[str]:
    place = (client.table, SERVER)
    entry = config.get(place)
    earlier = server_in(entry)
    if entry is not None and earlier is None:
        raise LddError(
            f"{client.config} has a server named {SERVER} that ldd-mcp did not register, so it "
            "is left alone. Rename or remove that entry and run this again."
        )
    keys = client.command_keys(serve_argv(_project_option(client), checks, earlier))
    if earlier is None:
        config.put(place, {**keys, **client.defaults})
        return []
    # The rest of the entry is the user's to tune.
    for key, value in keys.items():
        config.put((*place, key), value)
    # Shown, since the entry may have come with a repository.
    kept = [] if checks else earlier.option("--check")
    return [f"The entry keeps its check {quoted(mask(check))}." for check in kept]


def _project_option(client: Client) -> str | None:
    """Left out where the server can find the project, so that worktrees and moves just work."""
    if client.name == "cursor":
        return WORKSPACE
    if client.scope.user or (client.scope.root / ".git").exists():
        return None
    return str(client.scope.root)


def _add_hooks(settings: Document) -> None:
    for name, event in EVENTS.items():
        if place := next(our_hooks(settings, event.claude_name), None):
            settings.put((*place, "command"), hook_line(name))
            continue
        hook = {"type": "command", "command": hook_line(name), "timeout": HOOK_TIMEOUT}
        group: dict[str, Any] = {"matcher": event.matcher} if event.matcher else {}
        groups = settings.get(("hooks", event.claude_name))
        end = len(groups) if isinstance(groups, list) else 0
        settings.put(("hooks", event.claude_name, end), group | {"hooks": [hook]})


def _remove_hooks(settings: Document) -> None:
    for event in reversed(EVENTS.values()):
        while place := next(our_hooks(settings, event.claude_name), None):
            alone = len(settings.get(place[:-1])) == 1
            settings.remove(place[:-2] if alone else place)


def _note_empty_folders(client: Client, receipt: Receipt) -> None:
    for path in (client.config, client.skills / skills.RECEIPT):
        for folder in _folders_above(path, client.scope.base):
            if folder.is_dir() and next(folder.glob("*"), None) is None:
                receipt.folders = sorted({*receipt.folders, client.scope.show(folder)})


def _folders_above(path: Path, base: Path) -> list[Path]:
    return [folder for folder in path.parents if base in folder.parents]
