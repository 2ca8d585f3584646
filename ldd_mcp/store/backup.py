"""Backups: making one while agents go on writing, and opening one as a store."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ldd_mcp.errors import LddError
from ldd_mcp.project import Project
from ldd_mcp.store.copies import replace_with_copy, write_copy
from ldd_mcp.store.database import SQLITE_SUFFIXES, Db
from ldd_mcp.store.store import Store


def back_up(store: Store, target: Path) -> None:
    if target.resolve() in (Path(f"{store.path.resolve()}{end}") for end in SQLITE_SUFFIXES):
        raise LddError(f"{target} is a name that the store itself uses. Name another file.")
    with store.read() as source:
        write_new(source, target)


def write_new(source: Db, target: Path, *, mode: int = 0o600) -> None:
    """Write a database as one self-contained file, under a name that is free, or leave nothing."""
    try:
        if os.path.lexists(target):
            raise FileExistsError
        target.parent.mkdir(parents=True, exist_ok=True)
        # The copy gets its name only once it is complete, so a kill leaves no partial backup.
        with TemporaryDirectory(prefix=f"{target.name}.", dir=target.parent) as folder:
            draft = Path(folder, "draft")
            write_copy(source, draft)
            draft.chmod(mode)
            try:
                # Unlike a rename, a link overwrites nothing, even in a race.
                target.hardlink_to(draft)
            except OSError:
                target.touch(exist_ok=False)
                draft.replace(target)
    except FileExistsError as error:
        raise LddError(f"{target} exists, and is left alone. Name another file.") from error
    except OSError as error:
        raise LddError(
            f"Cannot write {target}: {error.strerror}. Check its folder's space and permissions."
        ) from error


@contextmanager
def scratch_store(backup: Path, project: Project | None = None) -> Iterator[Store]:
    """The backup's contents, in a temporary file. Without a `project`, it has an empty one."""
    with TemporaryDirectory(prefix="ldd-") as name:
        project = project or Project(Path(name), Path(name, ".ldd"))
        path = Path(name, "backup.db")
        try:
            shutil.copyfile(backup, path)
        except OSError as error:
            raise LddError(
                f"Cannot copy {backup} to {name}: {error.strerror}. "
                "Free some space, or set TMPDIR to a folder that has it."
            ) from error
        with closing(Store(project, path=path)) as store:
            yield store


@contextmanager
def editing_backup(backup: Path, project: Project) -> Iterator[Store]:
    """`scratch_store`, and then the backup is replaced by what that holds."""
    with scratch_store(backup, project) as store:
        yield store
        try:
            with store.read() as db:
                replace_with_copy(db, backup, mode_of=backup)
        except OSError as error:
            raise LddError(
                f"Cannot rewrite {backup}: {error.strerror}. Make its folder writable."
            ) from error
