"""Bringing back a backup, or the automatic copy of a store that was lost or damaged."""

import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ldd_mcp.errors import LddError, StoreError
from ldd_mcp.store import copies
from ldd_mcp.store.backup import scratch_store, write_new
from ldd_mcp.store.database import SQLITE_SUFFIXES, Damaged, folder_lock, read_file, set_log_aside
from ldd_mcp.transfer.export import write_export
from ldd_mcp.transfer.import_ import import_file
from ldd_mcp.workspace import Workspace


@dataclass
class Restored:
    counts: Counter[str] = field(default_factory=Counter)
    """What was brought back, by kind."""
    faults: list[str] = field(default_factory=list)
    """Why something was left out. Its copy is then kept."""
    set_aside: Path | None = None
    """Where a damaged store's files now are."""


def restore(workspace: Workspace, backup: Path | None = None) -> Restored:
    """With no sound store, the copy becomes the store. Otherwise its contents are added."""
    project, result = workspace.project, Restored()
    store, timeout = workspace.store, workspace.settings.lock_timeout
    damaged = store.exists() and contents(store.path, timeout) is None
    automatic = copies.all_copies(project) if damaged else copies.lost_copies(project)
    # The largest first: it is put in place as a file, which is much quicker than adding to it.
    sources = [backup] if backup else sorted(automatic, key=lambda path: -path.stat().st_size)
    if not sources:
        raise _nothing_to_restore(workspace, damaged=damaged)
    held = [_check(source) for source in sources]
    if damaged:
        result.set_aside = _set_aside(workspace)
    for source, counts in zip(sources, held, strict=True):
        if not store.exists():
            _put_in_place(workspace, source)
            result.counts += counts
            continue
        faults = _merge(workspace, source, result.counts)
        result.faults += faults
        if not (faults or backup):
            store.renew_copy()
            source.unlink(missing_ok=True)
    return result


def discard(workspace: Workspace) -> int:
    """Delete the automatic copies of lost stores. Gives their number."""
    lost = copies.lost_copies(workspace.project)
    for path in lost:
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise LddError(f"Cannot delete {path}: {error.strerror}. Delete it by hand.") from error
    return len(lost)


def contents(path: Path, timeout: float) -> Counter[str] | None:
    """What a store or a backup holds, by kind. None if it is damaged."""
    with suppress(Damaged), read_file(path, timeout) as db:
        if db.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",):
            counts = Counter(dict(db.execute("SELECT kind, count(*) FROM records GROUP BY kind")))
            for kind in ("lesson", "run"):
                (counts[kind],) = db.execute(f"SELECT count(*) FROM {kind}s").fetchone()
            return counts
    return None


def _nothing_to_restore(workspace: Workspace, *, damaged: bool) -> LddError:
    path = workspace.store.path
    why = "This project has no automatic copy"
    if workspace.store.exists() and not damaged:
        why = f"The store {path} is sound, and no earlier one was lost"
    return LddError(f"{why}. To restore a backup, name it: `ldd-mcp restore FILE`.")


def _check(source: Path) -> Counter[str]:
    """What a backup holds. Raises if it is not a sound one."""
    counts = contents(source, 0) if source.stat().st_size else None
    if counts is None:
        raise LddError(
            f"{source} is damaged, or is not a backup of ldd-mcp, so nothing was changed. "
            "Name another backup. For an export, use `ldd-mcp import`."
        )
    if Path(f"{source}-wal").exists():
        raise LddError(
            f"{source} is a store with a log beside it, which may hold its latest writes. "
            "Run `ldd-mcp backup` in its project, and restore that backup."
        )
    return counts


def _set_aside(workspace: Workspace) -> Path:
    path = workspace.store.path
    # A name that git already ignores.
    folder = Path(f"{path}.damaged-{time.strftime('%Y%m%d-%H%M%S')}")
    try:
        folder.mkdir()
        for part in (Path(f"{path}{suffix}") for suffix in (*SQLITE_SUFFIXES, "")):
            if part.exists():
                part.rename(folder / part.name)
    except OSError as error:
        raise StoreError(
            f"Cannot move the damaged store to {folder}: {error.strerror}. "
            "Close every client, and try again."
        ) from error
    return folder


def _put_in_place(workspace: Workspace, source: Path) -> None:
    path = workspace.store.path
    workspace.project.private_file(f"{path.name}*")
    with read_file(source, 0) as db, folder_lock(path.parent):
        if not path.exists():
            set_log_aside(path)
        write_new(db, path, mode=source.stat().st_mode | 0o600)


def _merge(workspace: Workspace, source: Path, counts: Counter[str]) -> list[str]:
    """Add what the store lacks. Gives the reasons for whatever was left out."""
    with scratch_store(source) as scratch:
        exported = scratch.project.root / "export.jsonl"
        with exported.open("w", encoding="utf-8") as stream:
            write_export(scratch, stream)
        imported = import_file(workspace, exported)
    counts += imported.added + imported.updated
    return [reason for _, reason in imported.faults]
