"""The Python environment that this ldd-mcp runs from, and whether clients can rely on it."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from ldd_mcp.errors import LddError

#: -E and -P keep a project's PYTHONPATH and its own files from standing in for our imports.
PYTHON_FLAGS = ("-E", "-P", "-m", "ldd_mcp")
PROGRAM = "ldd-mcp"

_THROWAWAY = re.compile(
    r"/(archive|builds|environments)-v\d+/|/pipx/\.?cache/|/(\.cache|caches)/pipx/", re.IGNORECASE
)


def python_path() -> str:
    """This interpreter, by one name however it was started, so that a rerun changes nothing."""
    plain = Path(sys.executable).with_name("python")
    return str(plain) if plain.exists() and plain.samefile(sys.executable) else sys.executable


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
    from importlib import metadata

    try:
        origin = json.loads(metadata.distribution("ldd-mcp").read_text("direct_url.json") or "")
        return ("git+" if "vcs_info" in origin else "") + str(origin["url"])
    except (metadata.PackageNotFoundError, ValueError, KeyError):
        return "PATH_TO_YOUR_CLONE"
