"""Installing for one client, undoing it, and telling a person what that changes."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import unified_diff
from pathlib import Path

from ldd_mcp.clients.client import all_clients
from ldd_mcp.errors import LddError
from ldd_mcp.files import decode
from ldd_mcp.install import skills
from ldd_mcp.install.environment import write_launcher
from ldd_mcp.install.hooks import install_hooks, uninstall_hooks
from ldd_mcp.install.pending_edits import PendingEdit, PendingEdits, apply
from ldd_mcp.install.server_entry import register, unregister
from ldd_mcp.install.skills import RECEIPT, Receipt
from ldd_mcp.install.target import Target
from ldd_mcp.masking.mask import mask
from ldd_mcp.text import clip, pluralize

#: Makes a folder below a repository's top a project, for the server and the hooks alike.
_PROJECT_MARKER = Path(".ldd", ".gitkeep")
_DIFF_WIDTH = 2000
_OUR_COMMAND = r"""ldd[-_]mcp(?:\.exe)?(?:["']| hook)"""


@dataclass(frozen=True)
class Plan:
    target: Target
    changes: list[PendingEdit]
    notes: list[str]

    def carry_out(self) -> None:
        try:
            apply(self.changes)
        finally:
            for change in self.changes:
                _remove_empty_folders(change.path, self.target.scope.base.resolve())

    def describe(self, *, dry_run: bool) -> Iterator[str]:
        """A line for each file and skill, and in a dry run the diff of each settings file."""
        show, folder = self.target.scope.show, self.target.settings.skills.resolve()
        skill_files: Counter[tuple[str, str]] = Counter()
        for change in self.changes:
            verb = f"would {_verb(change)}" if dry_run else f"{_verb(change)}d"
            if not change.path.is_relative_to(folder):
                yield f"  {verb} {show(change.path)}"
                if dry_run:
                    yield from _diff(change, show(change.path))
            else:
                skill_files[verb, change.path.relative_to(folder).parts[0]] += 1
        for (verb, name), n in skill_files.items():
            contents = "the receipt" if name == RECEIPT else pluralize(n, "file")
            yield f"  {verb} {show(folder / name)} ({contents})"


def plan_install(
    pending: PendingEdits, target: Target, checks: Mapping[str, str], variables: Sequence[str] = ()
) -> Plan:
    def steps(receipt: Receipt) -> list[str]:
        scope = target.scope
        notes = register(pending, target, checks, variables) + install_hooks(pending, target)
        if scope.git_folder:
            write_launcher(pending, scope.git_folder)
            if not any((scope.root / name).exists() for name in (".git", ".ldd")):
                pending.write(scope.root / _PROJECT_MARKER, b"")
        receipt.clients = sorted({*receipt.clients, target.arguments})
        return notes + skills.place(pending, target.settings.skills, receipt)

    return _plan(pending, target, steps)


def plan_uninstall(pending: PendingEdits, target: Target, leaving: Collection[str]) -> Plan:
    """What clients share goes with the last of them. `leaving` names all that are to go.

    The launcher stays, since other worktrees and projects of the repository may use it.
    """

    def stays(what: str, users: list[str]) -> list[str]:
        staying = [each for each in users if each.removesuffix(" --user") not in leaving]
        return [f"The {what} for {', '.join(staying)}."] if staying else []

    def steps(receipt: Receipt) -> list[str]:
        notes, settings = [], target.settings
        hook_file = settings.hook_script or settings.hook_files[0].path
        for what, path, remove in (
            ("hooks stay", hook_file, uninstall_hooks),
            ("server stays", settings.config, unregister),
        ):
            others = others_using(pending, target, path)
            notes += stays(what, others) if others else remove(pending, target)
        if target.arguments in receipt.clients:
            receipt.clients.remove(target.arguments)
            notes += stays("skills stay", receipt.clients)
        if not receipt.clients:
            notes += skills.withdraw(pending, target.settings.skills, receipt)
        return notes

    return _plan(pending, target, steps)


def is_installed(pending: PendingEdits, target: Target) -> bool:
    """Whether anything of ours may be there for it, even in a file that cannot be parsed."""
    if is_on_receipt(pending, target):
        return True
    for path in target.files:
        if not others_using(pending, target, path):
            with suppress(LddError):
                if re.search(_OUR_COMMAND, decode(pending.read(path) or b"")):
                    return True
    return False


def is_on_receipt(pending: PendingEdits, target: Target) -> bool:
    try:
        return target.arguments in Receipt.read(pending, target.settings.skills).clients
    except LddError:
        return False


def others_using(pending: PendingEdits, target: Target, path: Path) -> list[str]:
    """The other installed clients that read this file too."""
    others = (Target(each, target.scope) for each in all_clients() if each is not target.client)
    return [
        each.arguments for each in others if path in each.files and is_on_receipt(pending, each)
    ]


def _plan(pending: PendingEdits, target: Target, steps: Callable[[Receipt], list[str]]) -> Plan:
    try:
        receipt = Receipt.read(pending, target.settings.skills)
        notes = steps(receipt)
        receipt.write(pending, target.settings.skills)
    except LddError:
        pending.discard()
        raise
    return Plan(target, pending.take(), notes)


def _remove_empty_folders(path: Path, base: Path) -> None:
    for folder in path.parents:
        if base in folder.parents:
            with suppress(OSError):
                folder.rmdir()


def _verb(change: PendingEdit) -> str:
    if change.before is None:
        return "create"
    return "remove" if change.after is None else "update"


def _diff(change: PendingEdit, name: str) -> Iterator[str]:
    before, after = (decode(data or b"").splitlines() for data in (change.before, change.after))
    for line in unified_diff(before, after, name, name, n=2, lineterm=""):
        # The lines around ours are other servers' settings, keys among them.
        yield clip(mask(line), _DIFF_WIDTH)
