"""Opening a backup as a store of its own."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ldd_mcp.errors import LddError
from ldd_mcp.project import Project
from ldd_mcp.store.backup import write_copy
from ldd_mcp.store.store import Store


@contextmanager
def scratch_store(backup: Path) -> Iterator[Store]:
    """The backup's contents, in a temporary project that is deleted afterwards."""
    with TemporaryDirectory(prefix="ldd-") as name:
        project = Project(Path(name), Path(name, ".ldd"))
        try:
            project.folder.mkdir()
            shutil.copyfile(backup, project.store_path)
        except OSError as error:
            raise LddError(
                f"Cannot copy {backup} to {name}: {error.strerror}. "
                "Free some space, or set TMPDIR to a folder that has it."
            ) from error
        with closing(Store(project, keep_copy=False)) as store:
            # Opening migrates it and unpacks its attachments.
            with store.read():
                pass
            yield store


@contextmanager
def editing_backup(backup: Path) -> Iterator[Store]:
    """`scratch_store`, and then the backup is replaced by what that holds."""
    draft = backup.with_name(f"draft-{os.getpid()}")
    with scratch_store(backup) as store:
        yield store
        try:
            with store.read() as db:
                write_copy(db, store.project, draft)
            with suppress(OSError):
                shutil.copymode(backup, draft)
            draft.replace(backup)
        except OSError as error:
            raise LddError(
                f"Cannot rewrite {backup}: {error.strerror}. Make its folder writable."
            ) from error
        finally:
            with suppress(OSError):
                draft.unlink()
