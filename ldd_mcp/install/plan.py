"""Installing for one client, and undoing it."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ldd_mcp.errors import LddError
from ldd_mcp.install import launcher, skills
from ldd_mcp.install.hook_files import install_hooks, uninstall_hooks
from ldd_mcp.install.pending_edits import Document, PendingEdit, PendingEdits, apply
from ldd_mcp.install.server_entry import register, unregister
from ldd_mcp.install.skills import Receipt
from ldd_mcp.install.target import Target

#: Makes a folder below a repository's top a project, for the server and the hooks alike.
_PROJECT_MARKER = Path(".ldd", ".gitkeep")


@dataclass(frozen=True)
class Plan:
    target: Target
    changes: list[PendingEdit]
    notes: list[str]
    kept_folders: list[str]

    def carry_out(self) -> None:
        try:
            apply(self.changes)
        finally:
            for change in self.changes:
                self._remove_empty_folders(change.path)

    def _remove_empty_folders(self, path: Path) -> None:
        scope = self.target.scope
        in_git = scope.git_folder if scope.git_folder in path.parents else None
        for folder in _folders_above(path, in_git or scope.base.resolve()):
            if scope.show(folder) in self.kept_folders:
                return
            try:
                folder.rmdir()
            except FileNotFoundError:
                continue
            except OSError:
                return


def plan_install(
    pending: PendingEdits, target: Target, checks: Mapping[str, str], variables: Sequence[str] = ()
) -> Plan:
    def steps(receipt: Receipt) -> list[str]:
        scope = target.scope
        _note_empty_folders(target, receipt)
        with _editing_config(pending, target, receipt) as config:
            notes = register(config, target, checks, variables)
        install_hooks(pending, target, receipt)
        if git_folder := scope.git_folder:
            launcher.add_user(pending, target, git_folder)
            if not any((scope.root / name).exists() for name in (".git", ".ldd")):
                pending.write(scope.root / _PROJECT_MARKER, b"")
        receipt.clients = sorted({*receipt.clients, target.arguments})
        return notes + skills.place(pending, target.settings.skills, receipt)

    return _plan(pending, target, steps)


def plan_uninstall(pending: PendingEdits, target: Target) -> Plan:
    def steps(receipt: Receipt) -> list[str]:
        customised: list[Any] = []
        # In the reverse order of installing, since hooks and server may share a file.
        notes = uninstall_hooks(pending, target, receipt, customised)
        with _editing_config(pending, target, receipt) as config:
            notes += unregister(config, target, customised)
        if customised:
            notes.append(_save_customised(pending, target, customised))
        if git_folder := target.scope.git_folder:
            marker = target.scope.root / _PROJECT_MARKER
            is_unused = list(marker.parent.glob("*")) == [marker] and pending.read(marker) == b""
            if is_unused and not launcher.other_users(pending, target, git_folder):
                pending.write(marker, None)
            launcher.remove_user(pending, target, git_folder)
        if target.arguments in receipt.clients:
            receipt.clients.remove(target.arguments)
            if receipt.clients:
                notes.append(f"The skills stay for {', '.join(receipt.clients)}.")
        if not receipt.clients:
            notes += skills.withdraw(pending, target.settings.skills, receipt)
        return notes

    return _plan(pending, target, steps)


def is_installed(pending: PendingEdits, target: Target) -> bool:
    """Whether anything of ours may be there, even in a file that cannot be parsed."""
    settings = target.settings
    hook_words = (b"ldd_mcp hook", b"ldd-mcp hook", b'"ldd_mcp"')
    mentions = [
        (settings.config, (b"ldd_mcp", b"ldd-mcp")),
        (settings.skills / skills.RECEIPT, (f'"{target.arguments}"'.encode(),)),
        *((file.path, hook_words) for file in settings.hook_files),
    ]
    for path, words in mentions:
        try:
            data = pending.read(path)
        except LddError:
            continue
        if data and any(word in data for word in words):
            return True
    return False


def _plan(pending: PendingEdits, target: Target, steps: Callable[[Receipt], list[str]]) -> Plan:
    try:
        receipt = Receipt.read(pending, target.settings.skills)
        notes = steps(receipt)
        receipt.write(pending, target.settings.skills)
    except LddError:
        pending.discard()
        raise
    return Plan(target, pending.take(), notes, receipt.folders)


def _editing_config(
    pending: PendingEdits, target: Target, receipt: Receipt
) -> AbstractContextManager[Document]:
    path = target.settings.config
    empties = receipt.empties.setdefault(target.scope.show(path), {})
    return pending.editing(path, target.settings.syntax, empties)


def _save_customised(pending: PendingEdits, target: Target, entries: list[Any]) -> str:
    """An entry cannot stay without its command, so the user's settings in it are kept aside."""
    scope = target.scope
    folder = scope.git_folder or target.settings.config.parent
    name = f"ldd-mcp-removed-{target.client.name}-{time.strftime('%Y%m%d-%H%M%S')}.json"
    text = json.dumps(entries, indent=2, default=str) + "\n"
    pending.write(folder / name, (pending.read(folder / name) or b"") + text.encode(), secret=True)
    return f"Our entries held settings of yours. They are kept in {scope.show(folder / name)}."


def _note_empty_folders(target: Target, receipt: Receipt) -> None:
    settings = target.settings
    hook_files = (file.path for file in settings.hook_files)
    for path in (settings.config, settings.skills / skills.RECEIPT, *hook_files):
        for folder in _folders_above(path, target.scope.base):
            if folder.is_dir() and next(folder.glob("*"), None) is None:
                receipt.folders = sorted({*receipt.folders, target.scope.show(folder)})


def _folders_above(path: Path, base: Path) -> list[Path]:
    return [folder for folder in path.parents if base in folder.parents]
