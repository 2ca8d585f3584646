"""The files whose functions run for one lesson. Run: python -m benchmarks.lesson_way

A lesson with a trigger goes in by `log_lesson`, to a store that is not yet open, and comes out of
Claude Code's edit hook. There is no team file. What runs only on import is not counted.
"""

import inspect
import io
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stdout
from pathlib import Path
from types import FrameType

import anyio

import ldd_mcp
from ldd_mcp.hooks.run import run_hook
from ldd_mcp.project import find_project
from ldd_mcp.workspace import Workspace
from tests.support.client import connect

PACKAGE = Path(ldd_mcp.__file__).parent
LESSON = {
    "lesson": "Use Decimal for money, since binary fractions lose cents.",
    "when": r"float\(",
    "bad": "total = float(price)",
    "good": "total = Decimal(price)",
}


@contextmanager
def traced() -> Iterator[dict[str, None]]:
    """The files, in the order in which they are first reached."""
    files: dict[str, None] = {}

    def note(frame: FrameType, event: str, _: object) -> None:
        code = frame.f_code
        is_function = event == "call" and code.co_flags & inspect.CO_OPTIMIZED
        if is_function and code.co_filename.startswith(str(PACKAGE)) and not importing(frame):
            files[Path(code.co_filename).relative_to(PACKAGE).as_posix()] = None

    threading.setprofile(note)
    sys.setprofile(note)
    try:
        yield files
    finally:
        sys.setprofile(None)
        threading.setprofile(None)


def importing(frame: FrameType | None) -> bool:
    while frame and "importlib" not in frame.f_code.co_filename:
        frame = frame.f_back
    return frame is not None


async def way_in(root: Path) -> list[str]:
    with Workspace(find_project(root)) as workspace, workspace.store.write():
        pass
    with Workspace(find_project(root)) as workspace:
        async with connect(workspace) as agent:
            with traced() as files:
                await agent.call("log_lesson", **LESSON)
    return list(files)


def way_out(root: Path) -> list[str]:
    written = {"file_path": str(root / "cart.py"), "content": "total = float(amount)\n"}
    Path(written["file_path"]).write_text(written["content"])
    payload = {"session_id": "one", "prompt_id": "one", "cwd": str(root)}
    payload |= {"hook_event_name": "PostToolUse", "tool_name": "Write", "tool_input": written}
    sys.stdin = io.TextIOWrapper(io.BytesIO(json.dumps(payload).encode()))
    with chdir(root), redirect_stdout(io.StringIO()) as reply, traced() as files:
        run_hook("edit", "claude")
    assert "Use Decimal" in reply.getvalue(), reply.getvalue()
    return list(files)


def main(folder: Path) -> None:
    os.environ |= dict.fromkeys(("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"), str(folder))
    root = folder / "shop"
    subprocess.run(["git", "init", "--quiet", root], check=True)
    ways = {"In": anyio.run(way_in, root), "Out": way_out(root)}
    for name, files in ways.items():
        print(f"{name}, {len(files)} files: {' '.join(files)}")
    both = set().union(*ways.values())
    lines = sum((PACKAGE / name).read_text().count("\n") for name in both)
    print(f"Both, {len(both)} files of {lines:,} lines")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch).resolve())
