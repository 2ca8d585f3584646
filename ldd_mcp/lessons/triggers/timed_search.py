"""Searching lines with an untrusted pattern, under a time limit.

`re` holds the interpreter's lock, so no thread can stop it. A signal can, but only on the main
thread, and not on Windows. Elsewhere the search runs in a child process. That child runs this
file as a script, which is why it imports only the standard library.
"""

import json
import re
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from subprocess import Popen

MAX_PATTERN = 2000

# In earlier releases, a search made of many short attempts never looks for signals.
_RE_HEEDS_SIGNALS = sys.version_info >= (3, 12, 1) or (3, 11, 6) <= sys.version_info < (3, 12)
#: A child with no signal is ended by the wall clock, which also counts waiting for a CPU.
_WALL_CLOCK_MARGIN = 0.1


class OutOfTime(Exception):
    """The search was cut off."""


class InvalidPattern(Exception):
    """The pattern does not compile. The text says why."""


class Searcher(Protocol):
    def search(self, pattern: str, lines: Sequence[str], seconds: float) -> list[int]:
        """The indexes of the lines that match. The time covers compiling too."""

    def close(self) -> None: ...


def open_searcher() -> Searcher:
    """The quickest searcher that is sound on this thread. Use and close it on the same thread."""
    if hasattr(signal, "setitimer") and _RE_HEEDS_SIGNALS:
        # Only the main thread may set a handler.
        with suppress(ValueError):
            return SignalSearcher()
    return ChildSearcher()


@lru_cache(maxsize=4096)
def _compile(pattern: str) -> re.Pattern[str]:
    if len(pattern) > MAX_PATTERN:
        raise InvalidPattern(f"it is longer than {MAX_PATTERN:,} characters")
    try:
        # A warning marks a pattern such as `[[:alpha:]]`, which does not mean what it seems to.
        with warnings.catch_warnings(action="error"):
            return re.compile(pattern)
    except Warning as warning:
        raise InvalidPattern(f"{warning}; escape that character") from None
    except (re.error, OverflowError, ValueError) as error:
        raise InvalidPattern(str(error)) from None
    except RecursionError:
        raise InvalidPattern("its groups are nested too deeply") from None


def _search(pattern: str, lines: Sequence[str]) -> list[int]:
    try:
        search = _compile(pattern).search
        return [index for index, line in enumerate(lines) if search(line)]
    except MemoryError:
        raise OutOfTime from None
    except (RuntimeError, SystemError) as error:
        raise InvalidPattern(f"Python cannot run it: {error}") from None


class SignalSearcher:
    """Counts CPU time, so that a busy machine does not cut off a sound pattern."""

    def __init__(self) -> None:
        self._searching = False
        self._previous = signal.signal(signal.SIGVTALRM, self._interrupt)

    def _interrupt(self, *_: object) -> None:
        if self._searching:
            self._searching = False
            raise OutOfTime

    def search(self, pattern: str, lines: Sequence[str], seconds: float) -> list[int]:
        try:
            self._searching = True
            signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
            return _search(pattern, lines)
        finally:
            self._searching = False
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    def close(self) -> None:
        # The default action would end the process if a last signal were still on its way.
        signal.signal(signal.SIGVTALRM, self._previous or signal.SIG_IGN)


class ChildSearcher:
    """Starts a child when first used, and another after one has had to end itself."""

    def __init__(self, *, use_signals: bool = True) -> None:
        self._use_signals = use_signals
        self._child: Popen[bytes] | None = None

    def search(self, pattern: str, lines: Sequence[str], seconds: float) -> list[int]:
        child = self._child = self._child or self._start()
        assert child.stdin is not None
        assert child.stdout is not None
        with suppress(OSError):
            child.stdin.write(json.dumps([pattern, lines, seconds]).encode() + b"\n")
            child.stdin.flush()
        reply = child.stdout.readline()
        if not reply.endswith(b"\n"):
            self.close()
            raise OutOfTime
        answer: list[int] | str | None = json.loads(reply)
        if answer is None:
            raise OutOfTime
        if isinstance(answer, str):
            raise InvalidPattern(answer)
        return answer

    def _start(self) -> "Popen[bytes]":
        # Imported late: most hooks never start a child.
        from subprocess import DEVNULL, PIPE, Popen

        mode = "signals" if self._use_signals else "watchdog"
        command = [sys.executable, "-I", "-S", __file__, mode]
        return Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)

    def close(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            with suppress(OSError), child:
                child.kill()


def _answer_requests(use_signals: bool) -> None:
    import faulthandler

    searcher = open_searcher() if use_signals else None
    for request in sys.stdin.buffer:
        pattern, lines, seconds = json.loads(request)
        answer: list[int] | str | None
        try:
            if isinstance(searcher, SignalSearcher):
                answer = searcher.search(pattern, lines, seconds)
            else:
                # This watchdog is a C thread, so it can end the process while `re` holds the lock.
                faulthandler.dump_traceback_later(seconds + _WALL_CLOCK_MARGIN, exit=True)
                answer = _search(pattern, lines)
        except OutOfTime:
            answer = None
        except InvalidPattern as error:
            answer = str(error)
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    _answer_requests(use_signals=sys.argv[1] == "signals")
