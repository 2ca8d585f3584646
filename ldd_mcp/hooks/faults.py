"""Keeping a fault of ours out of the agent's way."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def contained(event: str) -> Iterator[None]:
    """Skip the rest of the block on any error, so that the hook's other parts still run."""
    try:
        yield
    except Exception as error:  # noqa: BLE001 - no fault of ours may fail the agent's work
        report(event, ascii(error))


def report(event: str, fault: str) -> None:
    if os.environ.get("LDD_HOOKS") == "debug":
        with suppress(OSError):
            print(f"ldd-mcp hook {event}: {fault}", file=sys.stderr, flush=True)
