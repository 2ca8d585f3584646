"""A store of the earlier format, and systems that cannot hold a store."""

import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from ldd_mcp.errors import StoreError
from ldd_mcp.project import find_project
from ldd_mcp.store import copies, database, migrations, records
from ldd_mcp.store.store import Store
from tests.faults.wire import until
from tests.support.client import cli

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0" / "memory.db"


@pytest.fixture
def old(root):
    (root / ".ldd").mkdir()
    shutil.copyfile(RELEASED, root / ".ldd" / "memory.db")
    return find_project(root)


def format_of(project):
    with closing(sqlite3.connect(project.store_path)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def test_reading_an_old_backup_leaves_it_as_it_is(old):
    with database.read_file(old.store_path, 0) as db:
        assert records.newest(db, 1)
    assert [path.read_bytes() for path in old.folder.iterdir()] == [RELEASED.read_bytes()]


def test_a_hook_migrates_an_old_store_which_then_has_a_copy(old):
    with closing(Store(old, in_hook=True)) as store, store.read() as db:
        assert records.newest(db, 1)
    assert format_of(old) == migrations.FORMAT
    assert copies.all_copies(old)


@pytest.mark.filterwarnings("ignore:subprocess .* is still running")
def test_a_hook_that_cannot_wait_says_so_and_the_migration_goes_on(old, monkeypatch):
    monkeypatch.setattr("ldd_mcp.store.store._HOOK_MIGRATION_SECONDS", 0)
    with pytest.raises(StoreError, match="being upgraded"), Store(old, in_hook=True).read():
        pass
    until(lambda: copies.all_copies(old))
    assert format_of(old) == migrations.FORMAT


def test_a_secret_in_an_old_debate_leaves_the_disk(old):
    secret = "ghp_" + "a1" * 18
    with closing(sqlite3.connect(old.store_path)) as db, db:
        leak = "UPDATE events SET body = json_set(body, '$.grounds', ?) WHERE kind = 'ruling'"
        assert db.execute(leak, (secret,)).rowcount
    with closing(Store(old)) as store, store.read() as db:
        assert all("ghp_" not in str(each) for each in records.scan(db, "debate"))
    assert secret.encode() not in old.store_path.read_bytes()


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
