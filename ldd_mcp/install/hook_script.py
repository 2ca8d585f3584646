"""The script that runs our hooks in a client whose hooks are JavaScript plugins.

Its first line holds a digest of the rest, by which a file that the user edited is known.
"""

import json
from pathlib import Path

from ldd_mcp.clients.settings import HOOK_TIMEOUT
from ldd_mcp.install.command import PORTABLE_HOOK, local_start
from ldd_mcp.install.environment import PROGRAM
from ldd_mcp.install.pending_edits import PendingEdits
from ldd_mcp.install.skills import digest
from ldd_mcp.install.target import Target

_TEMPLATE = Path(__file__).with_name("opencode_plugin.js")


def settle_script(pending: PendingEdits, target: Target, *, wanted: bool) -> list[str]:
    """Write the script, or remove it. Returns a note if it was edited."""
    path = target.settings.hook_script
    if path is None:
        return []
    current = pending.read(path)
    header, _, body = (current or b"").partition(b"\n")
    if current is not None and header.strip() != _header(body):
        return [f"{target.scope.show(path)} was edited, so it is left alone."]
    if not wanted:
        pending.write(path, None)
    elif digest(body) != digest(new := _body(target)):
        pending.write(path, _header(new) + b"\n" + new)
    return []


def _header(body: bytes) -> bytes:
    return f"// Written by `ldd-mcp install`: {digest(body)}".encode()


def _body(target: Target) -> bytes:
    start = {"posix": PORTABLE_HOOK, "windows": (PROGRAM,)}
    if not target.scope.git_folder:
        start = dict.fromkeys(start, local_start())
    text = _TEMPLATE.read_text(encoding="utf-8").replace("__TIMEOUT__", str(HOOK_TIMEOUT * 1000))
    return text.replace("__START__", json.dumps(start)).encode()
