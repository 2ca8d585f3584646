"""Recording the checks that hooks see an agent run. Other lines cost next to nothing."""

import re
import time
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from ldd_mcp.project import Project
from ldd_mcp.runners.table import PROGRAMS
from ldd_mcp.store.store import Store
from ldd_mcp.text import Json

if TYPE_CHECKING:
    from ldd_mcp.runs.run import Run


def before(project: Project, line: str, cwd: Path, required: Collection[str] = ()) -> Json | None:
    """What `after` needs, or None if the line holds no check. `required` are `must_pass` lines."""
    words = set(re.findall(r"[\w-]+", line))
    named = (word for text in required for word in re.findall(r"\w[\w-]*", text))
    if words.isdisjoint(PROGRAMS) and words.isdisjoint(named):
        return None
    from ldd_mcp.runs import typed

    trees = typed.trees_before(project, line, cwd, required)
    return {"at": time.time(), "trees": trees} if trees else None


def after(
    store: Store,
    line: str,
    cwd: Path,
    start: Json,
    required: Collection[str] = (),
    *,
    status: int | None,
    output: str,
    cut: bool = False,
    background: bool = False,
    max_runs: int,
) -> "list[Run]":
    """`cwd` is as it was before the command. With `cut`, the output may lack its end."""
    from ldd_mcp.runs import typed

    result = typed.Result(status, output, cut, background)
    return typed.record_line(store, line, cwd, start, required, result, max_runs)
