"""Whether a report was written after the work that it is meant to judge."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ldd_mcp.files import inside
from ldd_mcp.project import is_worktree_top
from ldd_mcp.project_files import DEPENDENCY_FOLDERS, walk
from ldd_mcp.text import printable, quoted

# Files are stamped from a clock that moves once a tick, and a tick is up to 16 ms.
_FILE_CLOCK_LAG = 0.025
_WHOLE_SECOND_LAG = 2.0
# A file server's clock may be this far ahead of ours without anything being wrong.
_CLOCK_DRIFT = 300.0
_MAX_FILES = 50_000

# Only code and build settings count, because test runs write data, logs and reports of their own.
_SOURCE_FILE = re.compile(
    r"\.(?:py[ix]?|[mc]?[jt]sx?|vue|svelte|go|rs|java|kts?|scala|groovy|gradle|[ch](?:pp|xx)?|cc"
    r"|mm?|swift|[cf]s|csproj|rb|php|exs?|erl|hs|ml|clj|dart|lua|pl|[rR]|jl|zig|sh|sql|proto"
    r"|toml|ini|cfg|cmake)$"
    r"|^(?:package\.json|tsconfig\.json|pom\.xml|go\.mod|Makefile|CMakeLists\.txt|Gemfile)$"
)
_GENERATED_FOLDER = re.compile(
    r"\..*|build|out|coverage|htmlcov"
    r"|obj|CMakeFiles|tmp|\w*[-_]reports?|reports|test-results"
)


class WorkMoment(NamedTuple):
    """A moment of the work. `what` completes "the report is older than ..."."""

    at: float
    what: str


def written_by(status: os.stat_result) -> float:
    """The latest time at which a file with this status can have been written."""
    # FAT, HFS+ and some mounts keep no fractions of a second.
    return status.st_mtime + (_FILE_CLOCK_LAG if status.st_mtime_ns % 10**9 else _WHOLE_SECOND_LAG)


def seconds_ahead(moment: float, *, allow_drift: bool = False) -> float:
    """How far `moment` lies in the future, which shows that a clock was set back. Else 0."""
    ahead = moment - time.time()
    return ahead if ahead > (_CLOCK_DRIFT if allow_drift else _WHOLE_SECOND_LAG) else 0


def last_edit(root: Path, named: Iterable[str]) -> WorkMoment | None:
    """The newest edit to a named file or to any source file of the project."""
    paths = [path for name in named if (path := inside(root, name))]
    edits = []
    for path in (*paths, *islice(_source_files(root), _MAX_FILES)):
        with suppress(OSError):
            modified = path.stat().st_mtime
            # A file dated in the future would make every report too old.
            if not seconds_ahead(modified, allow_drift=True) and path.is_file():
                edits.append((modified, path))
    if not edits:
        return None
    modified, path = max(edits)
    name = quoted(printable(os.path.relpath(path, root)), 120)
    # The same clock stamped the report, so this cancels the lag that `written_by` allows it.
    return WorkMoment(modified + _FILE_CLOCK_LAG, f"the work ({name} was changed after it)")


def _source_files(root: Path) -> Iterator[Path]:
    for paths in walk(root, skip=_holds_no_work):
        yield from (root / path for path in paths if _SOURCE_FILE.search(path.rpartition("/")[2]))


def _holds_no_work(folder: Path) -> bool:
    """True for generated files, and for another worktree or repository."""
    is_generated = folder.name in DEPENDENCY_FOLDERS or _GENERATED_FOLDER.fullmatch(folder.name)
    return bool(is_generated) or is_worktree_top(folder)
