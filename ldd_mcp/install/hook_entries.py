"""Adding, updating and removing our entries in a client's hook files."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ldd_mcp.clients.client import Hook
from ldd_mcp.clients.registry import DEFAULT
from ldd_mcp.clients.settings import HookFile, PlacedHook
from ldd_mcp.install.command import (
    PORTABLE_HOOK,
    Invocation,
    invocation_in,
    is_windows,
    local_start,
    shared_start,
    shell_line,
    split_option,
)
from ldd_mcp.install.hook_line import HookLine, parse_hook_line
from ldd_mcp.install.jsonc import KeyPath
from ldd_mcp.install.pending_edits import Document
from ldd_mcp.install.target import Target


@dataclass(frozen=True)
class OurHook:
    placed: PlacedHook
    invocation: Invocation
    #: None for an entry with `command` and `args`.
    line: HookLine | None

    @property
    def key(self) -> tuple[str, str]:
        """The client's name for the event, and ours."""
        return str(self.placed.place[1]), "".join(self.invocation.options[:1])

    @property
    def extra_arguments(self) -> list[str]:
        return split_option(self.invocation.options[1:], "--client")[1]

    @property
    def is_only_ours(self) -> bool:
        return self.line.is_only_ours if self.line else not self.extra_arguments


def placed_hooks(events: Any, *, flat: bool = False) -> Iterator[PlacedHook]:
    """Every entry, ours or not, in the value of a file's `hooks`."""
    for name, listed in events.items() if isinstance(events, dict) else ():
        for at, item in _objects(listed):
            if flat:
                yield PlacedHook(("hooks", name, at), item, item.get("matcher"))
                continue
            for within, entry in _objects(item.get("hooks")):
                yield PlacedHook(("hooks", name, at, "hooks", within), entry, item.get("matcher"))


class HookEditor:
    """Our hooks in one open file."""

    def __init__(self, document: Document, file: HookFile, target: Target, *, shared: bool) -> None:
        self.document, self.file, self.target = document, file, target
        #: Whether a team may commit the file.
        self.shared = shared

    def ours(self) -> list[OurHook]:
        found = []
        for placed in placed_hooks(self.document.get(("hooks",)), flat=self.file.flat):
            command = placed.entry.get("command")
            if "args" in placed.entry:
                if invocation := invocation_in(placed.entry, "hook"):
                    found.append(OurHook(placed, invocation, None))
            elif isinstance(command, str) and (line := parse_hook_line(command)):
                found.append(OurHook(placed, line.invocation, line))
        return found

    def add(self, event: str, hook: Hook, moved: OurHook | None = None) -> None:
        """A new entry. One that moves from another file keeps its matcher and other settings."""
        earlier = moved.placed.entry if moved else {}
        entry = {**self.file.entry_defaults, **earlier, **self._command_keys(event, None)}
        matcher = moved.placed.matcher if moved else hook.matcher
        item = ({"matcher": matcher} if matcher else {}) | (
            entry if self.file.flat else {"hooks": [entry]}
        )
        listed = self.document.get(("hooks", hook.name))
        end = len(listed) if isinstance(listed, list) else 0
        self.document.put(("hooks", hook.name, end), item)

    def update(self, hook: OurHook) -> None:
        """Point an entry at this ldd-mcp. All that the user wrote in it stays."""
        place, event = hook.placed.place, hook.key[1]
        if hook.line and not hook.is_only_ours:
            ours = shell_line(self._argv(event, hook.invocation))
            self.document.put((*place, "command"), hook.line.before + ours + hook.line.after)
            return
        keys = self._command_keys(event, hook.invocation, hook.extra_arguments)
        for key, value in keys.items():
            self.document.put((*place, key), value)
        if "args" not in keys:
            self.document.remove((*place, "args"))

    def remove(self, hook: OurHook) -> bool:
        """Take our command out. False if the user has built on it in a way that needs it."""
        place = hook.placed.place
        if hook.is_only_ours or (hook.line and hook.line.without_ours() == ""):
            self.document.remove(self._with_its_group(place))
        elif hook.line and (rest := hook.line.without_ours()):
            self.document.put((*place, "command"), rest)
        else:
            return False
        return True

    def _with_its_group(self, place: KeyPath) -> KeyPath:
        is_alone = not self.file.flat and len(self.document.get(place[:-1])) == 1
        return place[:-2] if is_alone else place

    def _argv(self, event: str, earlier: Invocation | None) -> list[str]:
        start = shared_start(PORTABLE_HOOK, earlier) if self.shared else local_start()
        name = self.target.client.name
        return [*start, "hook", event, *(() if name == DEFAULT else ("--client", name))]

    def _command_keys(
        self, event: str, earlier: Invocation | None, extra: list[str] | None = None
    ) -> dict[str, Any]:
        argv = self._argv(event, earlier) + (extra or [])
        # Never `sh` with `args`: a client that ignores them would have the shell run the payload.
        if self.file.takes_args and not self.shared:
            return {"command": argv[0], "args": argv[1:]}
        never_fails = is_windows() or tuple(argv[: len(PORTABLE_HOOK)]) == PORTABLE_HOOK
        return {"command": shell_line(argv) + ("" if never_fails else " || true")}


def _objects(value: Any) -> Iterator[tuple[int, dict[str, Any]]]:
    items = enumerate(value) if isinstance(value, list) else ()
    return ((at, item) for at, item in items if isinstance(item, dict))
