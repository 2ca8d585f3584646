"""`.ldd/dismissed.txt`: ids of candidates that are not rules. As a file, it needs no store."""

from collections.abc import Iterable

from ldd_mcp.errors import LddError
from ldd_mcp.file_lock import open_private
from ldd_mcp.learn.candidate import key_of
from ldd_mcp.project import Project

FILE_NAME = "dismissed.txt"


def dismissed_keys(project: Project) -> set[str]:
    try:
        with open(project.folder / FILE_NAME, "rb", opener=open_private) as stream:
            lines = (stream.read() or b"").decode("utf-8-sig", "replace").splitlines()
    except OSError:
        return set()
    return set(map(key_of, lines))


def add(project: Project, ids: Iterable[str]) -> None:
    known = dismissed_keys(project)
    if not (new := [each for each in dict.fromkeys(ids) if key_of(each) not in known]):
        return
    path = project.private_file(FILE_NAME)
    try:
        # One appending write needs no lock. It starts a line, in case an editor left one open.
        with open(path, "ab", buffering=0, opener=open_private) as stream:
            stream.write("".join(f"\n{each}" for each in new).encode(errors="replace"))
    except OSError as error:
        raise LddError(
            f"Cannot write {path}: {error.strerror}. It must be a plain file that you can write."
        ) from error
