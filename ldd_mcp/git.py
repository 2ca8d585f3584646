"""The one place that runs git. No call writes to the repository, prompts, or outlasts its time."""

import os
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

from ldd_mcp.errors import LddError

TIMEOUT = 60.0
#: An environment in which a partial clone does not download the objects that it lacks.
OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}

_OPTIONS = (
    "--no-pager",
    "--no-optional-locks",
    "--literal-pathspecs",
    *("-c", "core.fsmonitor=false"),
    *("-c", f"core.hooksPath={os.devnull}"),
    *("-c", "core.quotePath=true"),
    *("-c", "core.safecrlf=false"),
    *("-c", "core.splitIndex=false"),
    *("-c", "log.showSignature=false"),
)
# Git sets the first three for its hooks. Inherited, they would override the folder that we name.
_NOT_INHERITED = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_DIFF_OPTS",
    "GIT_EXTERNAL_DIFF",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
)
_ERROR_BYTES = 2000


class GitError(LddError):
    """Git is missing, refused the command, or ran out of time."""


class GitTimeout(GitError):
    """Git was ended because its time was up."""


@contextmanager
def stream(
    root: Path,
    arguments: Sequence[str],
    *,
    timeout: float = TIMEOUT,
    environment: Mapping[str, str] | None = None,
) -> Iterator[BufferedReader]:
    """A command's output, to be read to its end. Leaving by an exception ends the command."""
    process = _start(root, arguments, environment or {}, subprocess.DEVNULL)
    assert isinstance(process.stdout, BufferedReader)
    assert process.stderr is not None
    errors = process.stderr
    complaint = bytearray()
    timed_out = threading.Event()

    def read_errors() -> None:
        with errors:
            while block := errors.read(_ERROR_BYTES):
                complaint[:] = (complaint + block)[-_ERROR_BYTES:]

    def end() -> None:
        timed_out.set()
        _kill(process)

    reader = threading.Thread(target=read_errors, daemon=True)
    timer = threading.Timer(timeout, end)
    timer.daemon = True
    reader.start()
    timer.start()
    try:
        yield process.stdout
        process.stdout.close()
        process.wait()
    finally:
        timer.cancel()
        _kill(process)
        process.stdout.close()
        process.wait()
        reader.join(1)
    if process.returncode and timed_out.is_set():
        raise _too_slow(root, arguments, timeout)
    if process.returncode:
        raise _failure(root, arguments, process.returncode, bytes(complaint))


def _too_slow(root: Path, arguments: Sequence[str], timeout: float) -> GitTimeout:
    return GitTimeout(f"git {arguments[0]} took more than {timeout:g} seconds in {root}.")


def _failure(root: Path, arguments: Sequence[str], status: int, complaint: bytes) -> GitError:
    reason = complaint[-_ERROR_BYTES:].decode(errors="replace").strip() or f"status {status}"
    return GitError(f"git {arguments[0]} failed in {root}: {reason}")


def _start(
    root: Path, arguments: Sequence[str], environment: Mapping[str, str], stdin: int
) -> subprocess.Popen[bytes]:
    inherited = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    try:
        return subprocess.Popen(
            ["git", "-C", str(root), *_OPTIONS, *arguments],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**inherited, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", **environment},
            start_new_session=True,
        )
    except FileNotFoundError as error:
        raise GitError("git is not installed. Install it, or put it on PATH.") from error
    except (OSError, ValueError) as error:
        raise GitError(f"git could not be started: {error}.") from error


def _kill(process: subprocess.Popen[bytes]) -> None:
    """End git and any filter that it started, which would otherwise hold the pipes open."""
    if process.poll() is not None:
        return
    try:
        os.killpg(process.pid, 9)
    except (AttributeError, OSError):
        process.kill()


def run(
    root: Path,
    *arguments: str,
    timeout: float = TIMEOUT,
    environment: Mapping[str, str] | None = None,
    stdin: bytes = b"",
) -> bytes:
    """A command's whole output. Raises GitError unless its status is 0."""
    with _start(root, arguments, environment or {}, subprocess.PIPE) as process:
        try:
            output, complaint = process.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            raise _too_slow(root, arguments, timeout) from None
        finally:
            _kill(process)
    if process.returncode:
        raise _failure(root, arguments, process.returncode, complaint)
    return output


def ask(root: Path, *arguments: str, timeout: float = TIMEOUT) -> str | None:
    """A command's short answer, or None if git has none. A time-out is still an error."""
    try:
        return os.fsdecode(run(root, *arguments, timeout=timeout)).removesuffix("\n")
    except GitTimeout:
        raise
    except GitError:
        return None


def names(root: Path, *arguments: str, timeout: float = TIMEOUT) -> list[str]:
    """The file names that a command prints. Give it `-z`."""
    output = run(root, *arguments, timeout=timeout)
    return [os.fsdecode(name) for name in output.split(b"\0") if name]


def prefix(root: Path) -> str | None:
    """The folder's place in its work tree, such as `app/`. Empty at the top, None outside git."""
    inside, _, place = (
        ask(root, "rev-parse", "--is-inside-work-tree", "--show-prefix") or ""
    ).partition("\n")
    return place if inside == "true" else None


def commit_id(root: Path, name: str) -> str | None:
    """The full id of the commit that a branch, tag or other revision names."""
    if name.startswith("-"):
        return None
    return ask(root, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")


def head(root: Path) -> str | None:
    """The current commit's id. None outside git, and before the first commit."""
    return commit_id(root, "HEAD")


def empty_tree(root: Path) -> str:
    """What to compare with before the first commit. Its id depends on the repository's hash."""
    return run(root, "hash-object", "-t", "tree", "--stdin").decode().strip()


def is_shallow(root: Path) -> bool:
    return ask(root, "rev-parse", "--is-shallow-repository") == "true"


def list_files(root: Path, *, tracked: bool = True, timeout: float = TIMEOUT) -> list[str]:
    """The files under `root` that git does not ignore, relative to it.

    A tracked file may have been deleted since, and a submodule is listed by its folder's name.
    """
    kinds = ("--cached", "--others") if tracked else ("--others",)
    listed = names(root, "ls-files", "-z", *kinds, "--exclude-standard", timeout=timeout)
    # A file in conflict is listed once for each side, and a nested repository as `folder/`.
    return [name for name in dict.fromkeys(listed) if not name.endswith("/")]
