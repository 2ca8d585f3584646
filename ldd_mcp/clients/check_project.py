"""Checks on the project's settings and store, and on the model. None of them writes."""

import os
import shlex
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from ldd_mcp.clients.finding import Finding
from ldd_mcp.clients.hooks import switched_off
from ldd_mcp.config import Endpoint, Settings, load_settings
from ldd_mcp.errors import LddError
from ldd_mcp.memory.migrations import APPLICATION_ID, FORMAT
from ldd_mcp.project import Project, from_environment
from ldd_mcp.text import counted, one_line

_MODEL_SECONDS = 30.0


def check_settings(project: Project) -> tuple[Settings, Finding]:
    path = project.config_path
    try:
        settings = load_settings(path)
    except LddError as error:
        return Settings(), Finding("fault", "Settings", str(error))
    text = f"{path} is valid." if path.exists() else "The defaults apply."
    if switched_off() or not settings.hooks:
        switch = "LDD_HOOKS" if switched_off() else "hooks = false"
        return settings, Finding("note", "Settings", f"{text} The hooks are off, by {switch}.")
    return settings, Finding("ok", "Settings", text)


def check_store(project: Project) -> Finding:
    path = project.store_path
    try:
        text = _examine(project) if path.exists() else None
        _require_writable(project)
    except LddError as error:
        return Finding("fault", "Store", str(error))
    except OSError as error:
        return Finding("fault", "Store", f"Cannot reach {path}: {error.strerror}. Correct that.")
    return Finding("ok", "Store", text or f"None yet. The first chain will create {path}.")


async def check_model(endpoint: Endpoint | None, settings: Settings) -> Finding:
    if endpoint is None:
        unused = " OPENAI_API_KEY alone names none." if from_environment("OPENAI_API_KEY") else ""
        text = f"None is named, and only auto mode needs one (set LDD_MODEL).{unused}"
        return Finding("ok", "Model", text)
    from ldd_mcp.model import BadReply, Model

    seconds = min(settings.model_timeout, _MODEL_SECONDS)
    try:
        async with Model(endpoint, timeout=seconds, budget=settings.token_budget) as model:
            await model.text([{"role": "user", "content": "Say OK."}], temperature=0, max_tokens=16)
    except BadReply as error:
        # A wordy model that runs into so small a limit has still answered.
        if not error.reply:
            return Finding("fault", "Model", str(error))
    except LddError as error:
        return Finding("fault", "Model", str(error))
    return Finding("ok", "Model", f"{endpoint.model} answered a test request.")


def _examine(project: Project) -> str:
    path = project.store_path
    if not path.is_file():
        raise LddError(f"{path} is not a file. Move it away.")
    # With no log there is no writer, and `immutable` keeps SQLite from creating one.
    access = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?{access}", uri=True, timeout=5)) as db:
            return _read(db, project)
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise LddError(f"{path} is locked. End the process that holds it.") from error
        if code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM, sqlite3.SQLITE_READONLY):
            raise LddError(
                f"{path} cannot be opened ({error}). Make it and its folder readable and writable."
            ) from error
        raise _damaged(project, str(error)) from error


def _read(db: sqlite3.Connection, project: Project) -> str:
    path = project.store_path
    version = db.execute("PRAGMA user_version").fetchone()[0]
    if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
        return f"{path} is empty."
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise LddError(f"{path} is a database that ldd-mcp did not write. Move it away.")
    if version > FORMAT:
        raise LddError(
            f"{path} has format {version}, from a newer release; this one reads up to {FORMAT}. "
            "Upgrade ldd-mcp."
        )
    if (verdict := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise _damaged(project, verdict)
    held = dict(db.execute("SELECT kind, count(*) FROM records GROUP BY kind"))
    totals = ", ".join(counted(held.get(kind, 0), kind) for kind in ("chain", "debate", "dialogue"))
    return f"{path} is sound (format {version}): {totals}."


def _require_writable(project: Project) -> None:
    folder = project.folder
    if folder.exists() and not folder.is_dir():
        raise LddError(f"{folder} is a file, where the store's folder should be. Move it away.")
    needed = [folder, *folder.glob("memory.db*")] if folder.exists() else [folder.parent]
    for path in needed:
        if not os.access(path, os.W_OK):
            raise LddError(f"{path} is read-only. Run `chmod u+w {_word(path)}`, or take it over.")
    if not shutil.disk_usage(needed[0]).free:
        raise LddError(f"The disk that holds {folder} is full. Free some space.")


def _damaged(project: Project, detail: str) -> LddError:
    store = project.store_path
    # A name that git already ignores, and that an earlier recovery has not taken.
    aside = Path(f"{store}.damaged-{time.strftime('%Y%m%d-%H%M%S')}")
    parts = (Path(f"{store}{suffix}") for suffix in ("", "-wal", "-shm"))
    files = " ".join(_word(part) for part in parts if part == store or part.exists())
    backups = (project.folder / "backups").glob("*.db")
    backup = max(backups, key=lambda path: path.stat().st_mtime, default=None)
    exported = project.root / ".ldd" / "cot_traces.jsonl"
    ways = []
    if backup:
        ways.append(f"restore the newest backup: `cp {_word(backup)} {_word(store)}`")
    if exported.exists():
        ways.append(f"read the export back in: `ldd-mcp import {_word(exported)}`")
    if not ways:
        ways.append("copy a backup to its place, or read an export in with `ldd-mcp import FILE`")
    return LddError(
        f"{store} is damaged ({one_line(detail, 120)}). It is untouched. Close every client.\n"
        f"Set it aside: `mkdir {_word(aside)} && mv {files} {_word(aside)}`.\n"
        f"Then {'; or '.join(ways)}.\n"
        "With neither, the next chain starts a new store, which `ldd-mcp backup` can then protect."
    )


def _word(path: Path) -> str:
    return shlex.quote(str(path))
