"""Keeping one entry of ours for each event across a client's hook files, or none."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ldd_mcp import git
from ldd_mcp.clients.settings import HookFile
from ldd_mcp.errors import LddError
from ldd_mcp.install import launcher
from ldd_mcp.install.hook_entries import HookEditor, OurHook
from ldd_mcp.install.pending_edits import PendingEdits
from ldd_mcp.install.skills import Receipt
from ldd_mcp.install.target import Target

#: In a receipt's `empties`: we added this top-level key.
_ADDED = "added "


def install_hooks(pending: PendingEdits, target: Target, receipt: Receipt) -> None:
    if not target.settings.hook_files:
        return
    main, *others = target.settings.hook_files
    wanted = {(hook.name, event): hook for event, hook in target.client.registrations()}
    moved: dict[tuple[str, str], OurHook] = {}
    present = set()
    for file in others:
        with editing_hooks(pending, target, file, receipt) as editor:
            # From the last, so that a removal does not shift the places still to come.
            for hook in reversed(editor.ours()):
                if not editor.remove(hook):
                    editor.update(hook)
                    present.add(hook.key)
                elif hook.is_only_ours:
                    moved[hook.key] = hook
    with editing_hooks(pending, target, main, receipt) as editor:
        for key, value in main.file_defaults.items():
            if editor.document.get((key,)) is None:
                editor.document.put((key,), value)
                _empties(target, main, receipt)[_ADDED + key] = ""
        for hook in editor.ours():
            editor.update(hook)
        _remove_doubles(editor, present)
        present |= {hook.key for hook in editor.ours()}
        for (name, event), wanted_hook in wanted.items():
            if (name, event) not in present:
                editor.add(event, wanted_hook, moved.get((name, event)))
    if main.private and (git_folder := target.scope.git_folder):
        launcher.exclude(pending, git_folder, _ignore_pattern(target, main))


def uninstall_hooks(
    pending: PendingEdits, target: Target, receipt: Receipt, customised: list[Any]
) -> list[str]:
    """Returns notes. Removed entries that held settings of the user's go in `customised`."""
    notes = []
    for file in target.settings.hook_files:
        with editing_hooks(pending, target, file, receipt) as editor:
            for hook in reversed(editor.ours()):
                if not editor.remove(hook):
                    notes.append(
                        f"The {hook.key[0]} hook in {target.scope.show(file.path)} was edited, "
                        "so it is left alone. Remove it by hand."
                    )
                elif hook.is_only_ours and _is_customised(hook, target, file):
                    customised.append(
                        {hook.key[0]: hook.placed.entry, "matcher": hook.placed.matcher}
                    )
            for key in file.file_defaults:
                added = _empties(target, file, receipt).pop(_ADDED + key, None) is not None
                if added and not editor.document.get(("hooks",)):
                    editor.document.remove((key,))
        git_folder = target.scope.git_folder
        if file.private and git_folder and pending.read(file.path) is None:
            others = launcher.other_users(pending, target, git_folder)
            if target.client.name not in others:
                launcher.stop_excluding(pending, git_folder, _ignore_pattern(target, file))
    return notes


@contextmanager
def editing_hooks(
    pending: PendingEdits, target: Target, file: HookFile, receipt: Receipt
) -> Iterator[HookEditor]:
    with pending.editing(file.path, file.syntax, _empties(target, file, receipt)) as document:
        yield HookEditor(document, file, target, shared=_is_shared(target, file))


def _empties(target: Target, file: HookFile, receipt: Receipt) -> dict[str, str]:
    return receipt.empties.setdefault(target.scope.show(file.path), {})


def _is_shared(target: Target, file: HookFile) -> bool:
    if target.scope.git_folder is None:
        return False
    if not file.private:
        return True
    # Some teams commit even the file that is meant for one machine.
    try:
        return bool(git.names(target.scope.root, "ls-files", "-z", "--", str(file.path)))
    except LddError:
        return False


def _remove_doubles(editor: HookEditor, elsewhere: set[tuple[str, str]]) -> None:
    """Of entries for one event and matcher, those that hold nothing of the user's go."""
    hooks = editor.ours()
    for at, hook in reversed(list(enumerate(hooks))):
        twins = (
            other
            for n, other in enumerate(hooks)
            if (other.key, other.placed.matcher) == (hook.key, hook.placed.matcher)
            and (n < at or (n > at and _is_edited(other, editor)))
        )
        if not _is_edited(hook, editor) and (hook.key in elsewhere or any(twins)):
            editor.remove(hook)


def _is_edited(hook: OurHook, editor: HookEditor) -> bool:
    return not hook.is_only_ours or _is_customised(hook, editor.target, editor.file)


def _is_customised(hook: OurHook, target: Target, file: HookFile) -> bool:
    settings = {
        k: v for k, v in hook.placed.entry.items() if k not in ("command", "args", "matcher")
    }
    matchers = [
        each.matcher for _, each in target.client.registrations() if each.name == hook.key[0]
    ]
    is_default = all(file.entry_defaults.get(key) == value for key, value in settings.items())
    return not is_default or (hook.placed.matcher or "") not in matchers


def _ignore_pattern(target: Target, file: HookFile) -> str:
    return f"**/{file.path.relative_to(target.scope.root).as_posix()}"
