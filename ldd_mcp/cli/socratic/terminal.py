"""The terminal: reading what the person types, and showing text without its control codes."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.shortcuts import CompleteStyle
from rich.console import Console
from rich.status import Status
from rich.text import Text

from ldd_mcp.files import decode
from ldd_mcp.text import printable

_WIDTH = 100


class Screen:
    def __init__(self) -> None:
        self._terminal = sys.stdout.isatty()
        plain = bool(os.environ.get("NO_COLOR")) or not self._terminal
        self._console = Console(
            color_system=None if plain else "auto", force_terminal=self._terminal, highlight=False
        )
        self._status: Status | None = None

    def show(self, text: str = "", style: str = "", *, label: str = "", indent: int = 0) -> None:
        line = Text.assemble((label, f"bold {style}"), (printable(text), "" if label else style))
        # Wrapped here and not by the console, which would pad every line with spaces.
        width = max(min(self._console.width, _WIDTH) - indent, 10)
        rows = line.wrap(self._console, width) if self._terminal else line.split()
        for row in rows or [line]:
            row.rstrip()
            self._console.print(Text(" " * indent) + row, soft_wrap=True)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        if not self._terminal or self._console.is_dumb_terminal:
            yield
            return
        spinner = "dots" if self._console.encoding.startswith("utf") else "line"
        with _unechoed(), self._console.status("Thinking", spinner=spinner) as self._status:
            yield

    async def doing(self, stage: str) -> None:
        if self._status:
            self._status.update(stage)


@contextmanager
def _unechoed() -> Iterator[None]:
    """Keys typed ahead wait for the next prompt, instead of tearing the spinner's line."""
    if sys.platform == "win32" or not sys.stdin.isatty():
        yield
        return
    import termios

    before = termios.tcgetattr(sys.stdin)
    termios.tcsetattr(
        sys.stdin, termios.TCSANOW, [*before[:3], before[3] & ~termios.ECHO, *before[4:]]
    )
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSANOW, before)


class Keyboard:
    """Line editing at a terminal, and plain lines from a pipe."""

    def __init__(self, history: Iterable[str], commands: Iterable[str]) -> None:
        self.interactive = sys.stdin.isatty() and sys.stdout.isatty()
        if not self.interactive:
            return

        keys = KeyBindings()

        @keys.add("escape", "enter")
        def new_line(event: KeyPressEvent) -> None:
            event.current_buffer.insert_text("\n")

        @keys.add("c-c")
        def clear_or_leave(event: KeyPressEvent) -> None:
            if event.current_buffer.text:
                event.current_buffer.reset(append_to_history=True)
            else:
                event.app.exit(exception=KeyboardInterrupt)

        self._session: PromptSession[str] = PromptSession(
            "You: ",
            history=InMemoryHistory([printable(line) for line in history]),
            key_bindings=keys,
            completer=WordCompleter(list(commands), sentence=True),
            complete_style=CompleteStyle.READLINE_LIKE,
            complete_while_typing=False,
        )

    def read(self, draft: str = "") -> str:
        """One entry, which a paste may give many lines. Raises `EOFError` at the end of input."""
        if self.interactive:
            return self._session.prompt(default=draft)
        line = sys.stdin.buffer.readline()
        if not line:
            raise EOFError
        return decode(line)
