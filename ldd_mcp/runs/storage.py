"""Storing runs. Only the newest are kept, besides those that a chain or a debate cites."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ldd_mcp.errors import RuleViolation
from ldd_mcp.masking.mask import mask
from ldd_mcp.project import cache_folder
from ldd_mcp.runs.run import Run
from ldd_mcp.store.database import Db
from ldd_mcp.store.store import Store
from ldd_mcp.text import Json, clean, compact_json, map_strings, quoted

_CITED = (
    "EXISTS (SELECT 1 FROM run_citations JOIN records ON records.id = record_id "
    "WHERE run_id = runs.id)"
)
# Each pass is compared with this many runs of its command, so that the cost is bounded.
_HISTORY = 500
RUN_FIRST = 'Run the check and give "last". Without hooks, put `ldd-mcp run --` before it'
_LASTING = 100
_CACHE_LOCK_SECONDS = 2.0


@contextmanager
def opened(store: Store) -> Iterator[Store]:
    """Where a hook finds a project's runs: in the user's cache, until the project has `.ldd`."""
    if store.project.folder.is_dir():
        take_in_cached(store)
        yield store
    else:
        with closing(_cached(store)) as cached:
            yield cached


def take_in_cached(store: Store) -> None:
    """Move into a project's store the runs from before it had one."""
    if store.path != store.project.store_path:
        return
    with suppress(RuntimeError), closing(_cached(store)) as cached:
        if not cached.path.exists():
            return
        with cached.read() as old, store.write() as db:
            for table, order in (("runs", "rowid"), ("run_artifacts", "path")):
                for row in old.execute(f"SELECT * FROM {table} ORDER BY {order}").fetchall():
                    marks = ", ".join("?" * len(row))
                    db.execute(f"INSERT OR IGNORE INTO {table} VALUES ({marks})", row)
        cached.close()
        for path in cached.path.parent.glob(f"{cached.path.name}*"):
            path.unlink(missing_ok=True)


def _cached(store: Store) -> Store:
    name = hashlib.sha256(os.fsencode(store.project.folder)).hexdigest()[:24]
    path = cache_folder() / "runs" / f"{name}.db"
    return Store(store.project, lock_timeout=_CACHE_LOCK_SECONDS, in_hook=True, path=path)


def add(db: Db, run: Run) -> None:
    body = map_strings(_as_json(run), lambda text: mask(clean(text)))
    output = body.pop("output", "")
    db.execute(
        "INSERT INTO runs VALUES (?, ?, ?, ?, ?)",
        (run.id, run.at, run.command_key, compact_json(body), output),
    )


def find(db: Db, run_id: str) -> Run | None:
    row = db.execute("SELECT body, output FROM runs WHERE id = ?", (clean(run_id),)).fetchone()
    return None if row is None else _from_row(*row)


def load(db: Db, run_id: str, field: str = "run") -> Run:
    """The run, or a refusal that blames the argument `field`."""
    run = find(db, run_id)
    if run is None:
        raise RuleViolation(field, f"this project has no run {quoted(run_id, 40)}", RUN_FIRST)
    return run


def history(db: Db, command_key: str) -> list[Run]:
    """The latest runs of one command, newest first and without their output."""
    # By rowid, since the clock may have been set back.
    query = "SELECT body FROM runs WHERE command_key = ? ORDER BY rowid DESC LIMIT ?"
    return [_from_row(body) for (body,) in db.execute(query, (command_key, _HISTORY))]


def in_worktree(db: Db, root: Path, limit: int = _HISTORY) -> list[Run]:
    """Newest first, and without their output."""
    query = (
        "SELECT body FROM runs WHERE json_extract(body, '$.worktree') = ? "
        "ORDER BY rowid DESC LIMIT ?"
    )
    return [_from_row(body) for (body,) in db.execute(query, (mask(clean(str(root))), limit))]


def newest(db: Db, limit: int) -> list[Run]:
    """Without their output."""
    rows = db.execute("SELECT body FROM runs ORDER BY at DESC LIMIT ?", (limit,))
    return [_from_row(body) for (body,) in rows]


def cite(db: Db, run_id: str, record_id: str) -> None:
    """Keep the run for as long as that chain or debate is stored."""
    db.execute(
        "INSERT OR IGNORE INTO run_citations SELECT id, ? FROM runs WHERE id = ?",
        (record_id, run_id),
    )


def cited_by(db: Db, run_id: str) -> list[str]:
    rows = db.execute(
        "SELECT record_id FROM run_citations JOIN records ON records.id = record_id "
        "WHERE run_id = ? ORDER BY opened_at",
        (run_id,),
    )
    return [record_id for (record_id,) in rows]


def records_citing_command(db: Db, command_key: str) -> list[str]:
    query = (
        "SELECT DISTINCT record_id FROM runs JOIN run_citations ON run_id = id "
        "WHERE command_key = ?"
    )
    return [record_id for (record_id,) in db.execute(query, (command_key,))]


def prune(db: Db, keep: int) -> None:
    """Delete all but the newest `keep` of the runs that nothing cites, and the lasting ones."""
    lasting = (
        "SELECT max(rowid) FROM runs "
        "WHERE json_extract(body, '$.lasting') AND json_extract(body, '$.no_verdict') IS NULL "
        "GROUP BY command_key, json_extract(body, '$.worktree') ORDER BY 1 DESC LIMIT ?"
    )
    db.execute(
        "DELETE FROM runs WHERE rowid IN "
        f"(SELECT rowid FROM runs WHERE NOT {_CITED} ORDER BY rowid DESC LIMIT -1 OFFSET ?) "
        f"AND rowid NOT IN ({lasting})",
        (keep, _LASTING),
    )


def delete(db: Db, run_id: str) -> bool:
    """Whether there was such a run."""
    return db.execute("DELETE FROM runs WHERE id = ?", (run_id,)).rowcount > 0


def dump(db: Db) -> Iterator[Json]:
    """Every run as JSON for an export, oldest first."""
    for row in db.execute("SELECT body, output FROM runs ORDER BY rowid"):
        run = _from_row(*row)
        yield _as_json(run) | {"cited_by": cited_by(db, run.id)}


def _as_json(run: Run) -> Json:
    defaults = Run._field_defaults
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in run._asdict().items()
        if name not in defaults or value != defaults[name]
    }


def _from_row(body: str, output: str = "") -> Run:
    values = (json.loads(body) | {"output": output}).items()
    fields: Json = {
        k: tuple(v) if isinstance(v, list) else v for k, v in values if k in Run._fields
    }
    return Run(**fields)
