"""A store of the earlier format, and systems that cannot hold a store."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from ldd_mcp.errors import StoreError
from ldd_mcp.project import find_project
from ldd_mcp.store import copies, database, migrations, read_only, records
from ldd_mcp.store.read_only import ReadOnlyStore
from ldd_mcp.store.store import Store
from tests.support.client import cli

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0" / "memory.db"
# Opens the store, and dies without cleaning up just before its Nth statement that writes.
DYING = """
import itertools, os, sqlite3, sys
from ldd_mcp.project import find_project
from ldd_mcp.store.store import Store
import sqlite_utils

def die_at(number):
    connect, counter = sqlite3.connect, itertools.count()
    def before(sql):
        writes = sql.split()[0].upper() in ("CREATE", "ALTER", "INSERT", "COMMIT") or " = " in sql
        if writes and not sql.upper().startswith("SELECT") and next(counter) == number:
            os._exit(9)
    def traced(*args, **kwargs):
        db = connect(*args, **kwargs)
        db.execute("PRAGMA cache_size = 1")  # Uncommitted pages then reach the disk.
        db.set_trace_callback(before)
        return db
    sqlite3.connect = traced

for number in itertools.count():
    root = os.path.join(sys.argv[1], str(number))
    os.makedirs(root + "/.ldd")
    with open(sys.argv[2], "rb") as old, open(root + "/.ldd/memory.db", "wb") as new:
        new.write(old.read())
    if not os.fork():
        die_at(number)
        with Store(find_project(root)).read():
            os._exit(0)
    if os.wait()[1] == 0:
        break
"""


@pytest.fixture
def old(root):
    (root / ".ldd").mkdir()
    shutil.copyfile(RELEASED, root / ".ldd" / "memory.db")
    return find_project(root)


def columns(db, table):
    return [column[0] for column in db.execute(f"SELECT * FROM {table}").description]


def contents(db):
    names = ("records", "events", "lessons", "lesson_curation", "tallies")
    return [db.execute(f"SELECT * FROM {name}").fetchall() for name in names]


def test_a_reader_sees_format_3_as_current_without_copying_or_changing_it(old, monkeypatch):
    monkeypatch.delattr(read_only, "migrated_in_memory")
    with ReadOnlyStore(old).read() as db, closing(database.empty_database()) as new:
        for (table,) in new.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            assert columns(db, table) == columns(new, table)
        seen = contents(db)
    assert [path.read_bytes() for path in old.folder.iterdir()] == [RELEASED.read_bytes()]
    with closing(Store(old)) as store, store.read() as db:
        assert contents(db) == seen
    assert copies.all_copies(old)


@pytest.mark.skipif(sys.platform == "win32", reason="forks")
def test_a_migration_killed_at_any_statement_leaves_a_store_that_opens_whole(old, tmp_path):
    with ReadOnlyStore(old).read() as db:
        expected = contents(db)
    subprocess.run([sys.executable, "-c", DYING, tmp_path / "killed", RELEASED], check=True)
    formats = set()
    for root in (tmp_path / "killed").iterdir():
        project = find_project(root)
        with ReadOnlyStore(project).read() as db:
            formats |= set(db.execute("PRAGMA user_version").fetchone())
            assert contents(db) == expected
        with closing(Store(project, keep_copy=False)) as store, store.read() as db:
            assert contents(db) == expected
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert formats == {3, migrations.FORMAT}


def test_an_old_sqlite_is_named_and_nothing_is_created(root, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    for words in (["call", "run_socratic", '{"message": "Hello"}'], ["cot", "health"]):
        result = cli(root, *words)
        assert "needs SQLite 3.35 or newer, and this Python's SQLite is 3.34.1" in result.stderr
    assert not (root / ".ldd").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="names a Unix VFS")
def test_a_file_system_without_wal_is_named_and_an_existing_store_is_still_read(old, monkeypatch):
    connect = database._open

    def without_shared_memory(uri, timeout):
        return connect(f"{uri}&vfs=unix-none" if "?" in uri else uri, timeout)

    monkeypatch.setattr(database, "_open", without_shared_memory)
    with closing(Store(old)) as store:
        with pytest.raises(StoreError, match=r"WAL mode.*local disk"), store.write():
            pass
        with store.read() as db:
            assert records.newest(db, 1)
        old.store_path.unlink()
        for _ in range(2):
            with pytest.raises(StoreError, match="WAL mode"), store.write():
                pass
