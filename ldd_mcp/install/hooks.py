"""Keeping one entry of ours for each event in a client's hook files, or none.

An entry is ours if its command is one that `install` writes, on any machine and in any release.
One that runs our hook in some other way was edited by the user, and is never changed.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ldd_mcp import git
from ldd_mcp.clients.client import DEFAULT_CLIENT, Hook
from ldd_mcp.clients.settings import HOOK_TIMEOUT, HookFile, PlacedHook
from ldd_mcp.errors import LddError
from ldd_mcp.install import command
from ldd_mcp.install.command import Invocation
from ldd_mcp.install.environment import PROGRAM
from ldd_mcp.install.pending_edits import Document, PendingEdits
from ldd_mcp.install.skills import digest
from ldd_mcp.install.target import Target
from ldd_mcp.text import one_line

_RUNS_OUR_HOOK = re.compile(r"""ldd[-_]mcp(?:\.exe)?["']?\s+hook\s+(\w+)""")
_EXCLUDE_COMMENT = b"# ldd-mcp install: this file holds a path on this machine.\n"

_SCRIPT = Path(__file__).with_name("opencode_plugin.js")


@dataclass(frozen=True)
class FoundHook:
    """An entry that runs one of our hooks."""

    placed: PlacedHook
    event: str
    #: None if the user has edited the command.
    invocation: Invocation | None

    @property
    def key(self) -> tuple[str, str]:
        """The client's name for the event, and ours."""
        return str(self.placed.place[1]), self.event


def placed_hooks(events: Any, *, flat: bool = False) -> Iterator[PlacedHook]:
    """Every entry, ours or not, in the value of a file's `hooks`."""
    for name, listed in events.items() if isinstance(events, dict) else ():
        for at, item in _objects(listed):
            if flat:
                yield PlacedHook(("hooks", name, at), item, item.get("matcher"))
                continue
            for within, entry in _objects(item.get("hooks")):
                yield PlacedHook(("hooks", name, at, "hooks", within), entry, item.get("matcher"))


def hooks_in(pending: PendingEdits, file: HookFile) -> list[FoundHook]:
    with pending.editing(file.path, file.syntax) as document:
        return _found(document, file)


def install_hooks(pending: PendingEdits, target: Target) -> list[str]:
    """Returns a note on each edited entry. Only the command of one of ours is changed."""
    if not target.settings.hook_files:
        return _settle_script(pending, target, wanted=True)
    main, *others = target.settings.hook_files
    for file in others:
        _remove_ours(pending, file)
    missing = {(hook.name, event): hook for event, hook in target.client.registrations()}
    edited = _edited(pending, target)
    for _, hook in edited:
        missing.pop(hook.key, None)
    shared = _is_shared(target, main)
    with pending.editing(main.path, main.syntax) as document:
        for key, value in main.file_defaults.items():
            if document.get((key,)) is None:
                document.put((key,), value)
        for hook in _found(document, main):
            if hook.invocation:
                keys = _command_keys(target, main, hook.event, hook.invocation, shared=shared)
                wanted = missing.pop(hook.key, None)
                if main.flat and wanted and wanted.matcher and not hook.placed.matcher:
                    keys["matcher"] = wanted.matcher
                _update(document, hook.placed, keys)
        _remove_doubles(document, main)
        for (_, event), wanted in missing.items():
            _add(document, main, wanted, _command_keys(target, main, event, None, shared=shared))
    if main.private:
        _exclude_from_git(pending, target, main)
    return [_left_alone(target, file, hook) for file, hook in edited]


def uninstall_hooks(pending: PendingEdits, target: Target) -> list[str]:
    """Returns a note on each edited entry."""
    if not target.settings.hook_files:
        return _settle_script(pending, target, wanted=False)
    for file in target.settings.hook_files:
        _remove_ours(pending, file)
    edited = _edited(pending, target)
    return [f"{_left_alone(target, file, hook)} Remove it by hand." for file, hook in edited]


def _found(document: Document, file: HookFile) -> list[FoundHook]:
    found = []
    for placed in placed_hooks(document.get(("hooks",)), flat=file.flat):
        arguments = placed.entry.get("args")
        words = [*map(placed.entry.get, command.LINE_KEYS)]
        if isinstance(arguments, list):
            words = [words[0], *arguments]
        if mention := _RUNS_OUR_HOOK.search(" ".join(map(str, words))):
            found.append(FoundHook(placed, mention[1], command.hook_in(placed.entry)))
    return found


def _edited(pending: PendingEdits, target: Target) -> list[tuple[HookFile, FoundHook]]:
    files = target.settings.hook_files
    return [(f, hook) for f in files for hook in hooks_in(pending, f) if not hook.invocation]


def _left_alone(target: Target, file: HookFile, hook: FoundHook) -> str:
    name = one_line(hook.key[0], 60)
    return f"The {name} hook in {target.scope.show(file.path)} was edited, so it is left alone."


def _add(document: Document, file: HookFile, hook: Hook, keys: dict[str, Any]) -> None:
    entry = {**file.entry_defaults, **keys}
    matcher = {"matcher": hook.matcher} if hook.matcher else {}
    listed = document.get(("hooks", hook.name))
    end = len(listed) if isinstance(listed, list) else 0
    document.put(("hooks", hook.name, end), matcher | (entry if file.flat else {"hooks": [entry]}))


def _update(document: Document, hook: PlacedHook, keys: dict[str, Any]) -> None:
    for key, value in keys.items():
        document.put((*hook.place, key), value)
    for key in {*command.LINE_KEYS, "args", "shell"} - keys.keys():
        document.remove((*hook.place, key))


def _remove_ours(pending: PendingEdits, file: HookFile) -> None:
    with pending.editing(file.path, file.syntax) as document:
        ours = [hook for hook in _found(document, file) if hook.invocation]
        _remove(document, file, ours)
        if ours and document.get(()) == file.file_defaults:
            for key in file.file_defaults:
                document.remove((key,))


def _remove_doubles(document: Document, file: HookFile) -> None:
    """A merge of two branches that each ran `install` may hold an entry twice."""
    ours = [hook for hook in _found(document, file) if hook.invocation]
    forms = [(hook.key, hook.placed.matcher, hook.placed.entry) for hook in ours]
    _remove(document, file, [hook for at, hook in enumerate(ours) if forms[at] in forms[:at]])


def _remove(document: Document, file: HookFile, hooks: list[FoundHook]) -> None:
    # From the last, so that a removal does not shift the places still to come.
    for hook in reversed(hooks):
        place = hook.placed.place
        is_alone_in_group = not file.flat and len(document.get(place[:-1])) == 1
        document.remove(place[:-2] if is_alone_in_group else place)


def _command_keys(
    target: Target, file: HookFile, event: str, earlier: Invocation | None, *, shared: bool
) -> dict[str, Any]:
    name = target.client.shares_hooks_of or target.client.name
    words = ["hook", event, *(() if name == DEFAULT_CLIENT else ("--client", name))]
    if file.shells == "each":
        posix, windows = (
            (command.PORTABLE_HOOK, (PROGRAM,)) if shared else [command.local_start()] * 2
        )
        return {
            "bash": command.posix_line([*posix, *words]),
            "powershell": command.powershell_line([*windows, *words]),
        }
    start = (
        command.shared_start(command.PORTABLE_HOOK, earlier) if shared else command.local_start()
    )
    # Never with `args`: other clients load Claude Code's file, and would start the bare program.
    if not command.is_windows() and start != (PROGRAM,):
        return {"command": command.posix_line([*start, *words], borrowed=name == DEFAULT_CLIENT)}
    shell = {"shell": "powershell"} if file.shells == "named" and not shared else {}
    return {"command": command.powershell_line([*start, *words]), **shell}


def _is_shared(target: Target, file: HookFile) -> bool:
    """Whether a team may commit the file."""
    if target.scope.git_folder is None:
        return False
    if not file.private:
        return True
    # Some teams commit even the file that is meant for one machine.
    try:
        return bool(git.names(target.scope.root, "ls-files", "-z", "--", str(file.path)))
    except LddError:
        return False


def _exclude_from_git(pending: PendingEdits, target: Target, file: HookFile) -> None:
    """In this clone only. The line outlasts `uninstall`, since all worktrees share it."""
    if target.scope.git_folder is None:
        return
    path = target.scope.git_folder / "info" / "exclude"
    data = pending.read(path) or b""
    line = f"**/{file.path.relative_to(target.scope.root).as_posix()}".encode()
    if line not in data.splitlines():
        end = b"\n" if data and not data.endswith(b"\n") else b""
        pending.write(path, data + end + _EXCLUDE_COMMENT + line + b"\n")


def _objects(value: Any) -> Iterator[tuple[int, dict[str, Any]]]:
    items = enumerate(value) if isinstance(value, list) else ()
    return ((at, item) for at, item in items if isinstance(item, dict))


def _settle_script(pending: PendingEdits, target: Target, *, wanted: bool) -> list[str]:
    """Write or remove the script of a client whose hooks are JavaScript. Returns a note.

    Its first line holds a digest of the rest, by which a script that the user edited is known.
    """
    path = target.settings.hook_script
    if path is None:
        return []
    current = pending.read(path)
    header, _, body = (current or b"").partition(b"\n")
    if current is not None and header.strip() != _script_header(body):
        return [f"{target.scope.show(path)} was edited, so it is left alone."]
    if not wanted:
        pending.write(path, None)
    elif digest(body) != digest(new := _script_body(target)):
        pending.write(path, _script_header(new) + b"\n" + new)
    return []


def _script_header(body: bytes) -> bytes:
    return f"// Written by `ldd-mcp install`: {digest(body)}".encode()


def _script_body(target: Target) -> bytes:
    start = {"posix": command.PORTABLE_HOOK, "windows": (PROGRAM,)}
    if not target.scope.git_folder:
        start = dict.fromkeys(start, command.local_start())
    text = _SCRIPT.read_text(encoding="utf-8").replace("__TIMEOUT__", str(HOOK_TIMEOUT * 1000))
    return text.replace("__START__", json.dumps(start)).encode()
