"""The Python environment that this ldd-mcp runs from, and how clients find it."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

from ldd_mcp.errors import LddError
from ldd_mcp.install.pending_edits import PendingEdits

#: -E and -P keep a project's PYTHONPATH and its own files from standing in for our imports.
PYTHON_FLAGS = ("-E", "-P", "-m", "ldd_mcp")
PROGRAM = "ldd-mcp"
#: From the git folder, which git never commits or cleans, all worktrees share, and a clone cannot
#: fill. The script is sourced, so it needs no permission to execute.
LAUNCHER = "ldd-mcp/launch"
# If the environment is gone, the shared command goes on to the ldd-mcp on PATH.
_LAUNCHER_TEXT = f"""\
# Written by `ldd-mcp install`. The project's shared settings start ldd-mcp through this.
ldd_python=''
[ -x "$ldd_python" ] && exec "$ldd_python" {shlex.join(PYTHON_FLAGS)} "$@"
"""
_LAUNCHER_PYTHON = re.compile(r"^ldd_python='(.*)'$", re.MULTILINE)

_THROWAWAY = re.compile(
    r"/(archive|builds|environments)-v\d+/|/pipx/\.?cache/|/(\.cache|caches)/pipx/", re.IGNORECASE
)


def python_path() -> str:
    """This interpreter, by one name however it was started, so that a rerun changes nothing."""
    plain = Path(sys.executable).with_name("python")
    return str(plain) if plain.exists() and plain.samefile(sys.executable) else sys.executable


def write_launcher(pending: PendingEdits, git_folder: Path) -> None:
    """Point the launcher at this Python. Lines that a person added to it stay."""
    text = os.fsdecode(pending.read(git_folder / LAUNCHER) or b"")
    if not _LAUNCHER_PYTHON.search(text):
        text = "\n".join([*text.splitlines(), _LAUNCHER_TEXT])
    escaped = python_path().replace("'", "'\\''")
    text = _LAUNCHER_PYTHON.sub(lambda _: f"ldd_python='{escaped}'", text)
    pending.write(git_folder / LAUNCHER, os.fsencode(text))


def launcher_python(pending: PendingEdits, git_folder: Path) -> str | None:
    named = _LAUNCHER_PYTHON.search(os.fsdecode(pending.read(git_folder / LAUNCHER) or b""))
    return named[1].replace("'\\''", "'") if named else None


def path_caution() -> str | None:
    """Says so if an agent's shell would not find `ldd-mcp run`."""
    if shutil.which(PROGRAM):
        return None
    return (
        f"{PROGRAM} is not on PATH, so an agent cannot use `{PROGRAM} run` in its shell. Add "
        f"{sysconfig.get_path('scripts')} to PATH, or run `uv tool install "
        f"{shlex.quote(_source())}`."
    )


def require_lasting_installation() -> None:
    """Refuse to register a command that a client could not run, now or after a cache is cleaned."""
    if _THROWAWAY.search(Path(sys.prefix).as_posix() + "/"):
        fault = f"runs from {sys.prefix}, a temporary environment that a client cannot rely on"
    elif not _importable_anywhere():
        fault = f"is not installed for {sys.executable}, so a client could not start it"
    else:
        return
    source = shlex.quote(_source())
    raise LddError(
        f"This ldd-mcp {fault}. Run `uv tool install {source}` or `pipx install {source}`, "
        "then `ldd-mcp install` again."
    )


def _importable_anywhere() -> bool:
    argv = [sys.executable, *PYTHON_FLAGS[:2], "-c", "import ldd_mcp.errors"]
    return subprocess.run(argv, capture_output=True, check=False).returncode == 0


def _source() -> str:
    """Where this copy came from. Never the bare name, which anyone could register on PyPI."""
    try:
        origin = json.loads(metadata.distribution("ldd-mcp").read_text("direct_url.json") or "")
        return ("git+" if "vcs_info" in origin else "") + str(origin["url"])
    except (metadata.PackageNotFoundError, ValueError, KeyError):
        return "PATH_TO_YOUR_CLONE"
