import os
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from importlib import import_module

import pytest

from ldd_mcp.errors import StoreError
from ldd_mcp.project import find_project
from ldd_mcp.store import migrations, records
from ldd_mcp.store.database import empty_database
from ldd_mcp.store.migrations import APPLICATION_ID, FORMAT, NAMES
from ldd_mcp.store.store import Store

posix = pytest.mark.skipif(sys.platform == "win32", reason="a file in use cannot be moved there")


@pytest.fixture
def stores(root):
    made = []

    def make():
        made.append(Store(find_project(root), lock_timeout=0.3))
        return made[-1]

    yield make
    for store in made:
        store.close()


@pytest.fixture
def store(stores):
    """Open, with 200 records in the file and a last one only in the log."""
    store = stores()
    with store.write() as db:
        for n in range(200):
            records.create(db, "debate", f"old {n}", {"text": "x" * 500})
    store.close()
    add(store, "last")
    return store


def add(store, title):
    with store.write() as db:
        records.create(db, "debate", title, {})


def titles(store):
    with store.read() as db:
        return {title for (title,) in db.execute("SELECT title FROM records")}


def elsewhere(path, script, *, die=False):
    """Run SQL in another process, which may die and leave its log behind."""
    code = "import os, sqlite3, sys; db = sqlite3.connect(sys.argv[1], timeout=0); "
    code += f"db.executescript(sys.argv[2]); {'os._exit(0)' if die else 'db.close()'}"
    path.parent.mkdir(exist_ok=True)
    subprocess.run([sys.executable, "-c", code, path, script], check=True)


def snapshot(path):
    # Through another process, since closing the file here would drop SQLite's locks.
    files = [name for name in (path, path.with_name(f"{path.name}-wal")) if name.exists()]
    return subprocess.check_output(["cksum", *files])


def overwrite(path, at, data):
    code = "import sys; f = open(sys.argv[1], 'r+b'); f.seek(int(sys.argv[2])); "
    code += "f.write(sys.stdin.buffer.read())"
    subprocess.run([sys.executable, "-c", code, path, str(at)], input=data, check=True)


def test_a_read_makes_no_store(stores, root):
    assert titles(stores()) == set()
    assert not (root / ".ldd").exists()


def test_a_write_that_raises_is_undone(store):
    with pytest.raises(KeyError), store.write() as db:  # noqa: PT012
        records.create(db, "debate", "undone", {})
        raise KeyError
    assert "undone" not in titles(store)


def test_a_held_lock_is_named_and_stops_no_read(store):
    with closing(sqlite3.connect(store.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        for optional in (False, True):
            with pytest.raises(StoreError, match="stayed locked"), store.write(optional=optional):
                pass
        assert "last" in titles(store)


def test_only_a_hooks_write_and_an_optional_one_are_not_synced(store):
    def level(store, **how):
        with store.write(**how) as db:
            return db.execute("PRAGMA synchronous").fetchone()[0]

    with closing(Store(store.project, in_hook=True)) as hooks:
        assert [level(hooks), level(store, optional=True), level(store)] == [1, 1, 2]


def test_a_store_at_another_path_leaves_the_project_alone(root, tmp_path):
    with closing(Store(find_project(root), path=tmp_path / "cache" / "runs.db")) as store:
        add(store, "one")
        assert titles(store) == {"one"}
    assert not (root / ".ldd").exists()
    assert not (root / ".git" / "ldd-mcp").exists()


def test_a_closed_store_is_one_file(store):
    store.close()
    titles(store)
    store.close()
    assert {path.name for path in store.path.parent.iterdir()} == {".gitignore", "memory.db"}


@posix
@pytest.mark.parametrize(("umask", "mode"), [(0o022, 0o600), (0o002, 0o660), (0, 0o666)])
def test_the_files_are_for_those_who_may_write_in_their_folder(stores, umask, mode):
    store, before = stores(), os.umask(umask)
    try:
        add(store, "one")
    finally:
        os.umask(before)
    modes = [stat.S_IMODE(path.stat().st_mode) for path in store.path.parent.glob("memory.db*")]
    assert modes == [mode] * 3


@posix
def test_closing_one_store_keeps_anothers_locks(store, stores):
    other = stores()
    titles(other)
    other.close()
    # Were our lock gone, this process would take itself for the last and remove the log.
    elsewhere(store.path, "SELECT * FROM records")
    add(store, "after")
    assert {"last", "after"} <= titles(stores())


def test_another_process_may_checkpoint_and_shrink_the_file(store):
    for script in ("SELECT 1", "DELETE FROM records; VACUUM", "VACUUM"):
        elsewhere(store.path, f"{script}; PRAGMA wal_checkpoint(TRUNCATE)")
        add(store, script)
    assert titles(store) == {"DELETE FROM records; VACUUM", "VACUUM"}


DAMAGE = {
    "garbage": lambda path: overwrite(path, 0, b"junk" * (path.stat().st_size // 4)),
    "garbage after the header": lambda path: overwrite(path, 4096 * 30, b"junk" * 4096 * 4),
    "emptied": lambda path: os.truncate(path, 0),
    "cut in half": lambda path: os.truncate(path, path.stat().st_size // 2),
}


@posix
@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_store_is_never_written_to(store, stores, damage):
    damage(store.path)
    before = snapshot(store.path)
    for each in (store, store, stores()):
        with pytest.raises(StoreError, match=r"is damaged.*ldd-mcp doctor"):
            add(each, "new")
        each.close()
    assert snapshot(store.path) == before


@posix
@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_closing_writes_nothing_over_damage_that_no_call_met(store, damage):
    damage(store.path)
    before = snapshot(store.path)
    store.close()
    assert snapshot(store.path) == before


@posix
def test_what_is_left_of_a_damaged_store_can_still_be_read(store):
    DAMAGE["garbage after the header"](store.path)
    with pytest.raises(StoreError):
        add(store, "new")
    with store.read() as db:
        assert db.execute("SELECT title FROM records WHERE rowid = 201").fetchone() == ("last",)


@posix
def test_a_store_deleted_in_mid_write_acknowledges_nothing(store):
    with pytest.raises(StoreError, match="was deleted"), store.write():
        store.path.unlink()


@posix
@pytest.mark.parametrize("whole_folder", [False, True])
def test_a_deleted_store_is_reported_by_each_user_and_then_begun_anew(store, stores, whole_folder):
    other = stores()
    titles(other)
    shutil.rmtree(store.path.parent) if whole_folder else store.path.unlink()
    with pytest.raises(StoreError, match="was deleted"):
        add(store, "lost")
    assert not store.exists()
    add(store, "new")
    with pytest.raises(StoreError, match="was replaced"):
        add(other, "lost")
    add(other, "newer")
    assert titles(store) == titles(other) == {"new", "newer"}
    assert len(list(store.path.parent.glob("*-wal.orphan-*"))) == (not whole_folder)


@posix
def test_a_store_that_is_moved_away_and_back_has_lost_nothing(store, tmp_path):
    store.path.rename(tmp_path / "away")
    with pytest.raises(StoreError, match="was deleted"):
        titles(store)
    (tmp_path / "away").rename(store.path)
    assert "last" in titles(store)


NOT_OURS = {
    "did not write": "CREATE TABLE theirs (x)",
    "did not write. It": "PRAGMA application_id = 7; CREATE TABLE theirs (x)",
    "newer release": f"PRAGMA application_id = {APPLICATION_ID}; CREATE TABLE later (x); "
    f"PRAGMA user_version = {FORMAT + 1}",
}


@posix
@pytest.mark.parametrize(("message", "script"), NOT_OURS.items())
@pytest.mark.parametrize(("journal", "die"), [("DELETE", False), ("WAL", False), ("WAL", True)])
def test_a_newer_or_foreign_database_is_left_byte_for_byte(stores, message, script, journal, die):
    store = stores()
    elsewhere(store.path, f"PRAGMA journal_mode = {journal}; {script}", die=die)
    before = snapshot(store.path), sorted(store.path.parent.iterdir())
    for use in (store.read, store.write):
        with pytest.raises(StoreError, match=message), use():
            pass
    store.close()
    assert (snapshot(store.path), sorted(store.path.parent.iterdir())) == before


@posix
def test_a_store_that_a_newer_release_migrates_is_given_up(store):
    elsewhere(store.path, f"PRAGMA user_version = {FORMAT + 1}")
    before = snapshot(store.path)
    with pytest.raises(StoreError, match="newer release"):
        add(store, "new")
    store.close()
    assert snapshot(store.path) == before


def test_a_folder_in_the_stores_place_is_named(stores):
    store = stores()
    store.path.mkdir(parents=True)
    for use in (store.read, store.write):
        with pytest.raises(StoreError, match="is not a file"), use():
            pass


def schema(db):
    return sorted(db.execute("SELECT name, sql FROM sqlite_master WHERE sql NOT NULL"))


@pytest.mark.parametrize("number", range(1, FORMAT))
def test_migrations_apply_whole_and_once_from_each_earlier_format(stores, monkeypatch, number):
    store = stores()
    store.path.parent.mkdir()
    with monkeypatch.context() as earlier, closing(sqlite3.connect(store.path)) as db:
        earlier.setattr(migrations, "NAMES", NAMES[:number])
        earlier.setattr(migrations, "FORMAT", number)
        db.execute("BEGIN")
        migrations.migrate(db)
        records.create(db, "debate", "kept", {})
        db.commit()
        old = schema(db)

    last = import_module(f"{migrations.__name__}.{NAMES[-1]}")
    up = last.up
    with monkeypatch.context() as broken:
        broken.setattr(last, "up", lambda db: (up(db), db.execute("SELECT * FROM missing")))
        with pytest.raises(StoreError):
            add(store, "refused")
    with closing(sqlite3.connect(store.path)) as db:
        assert (schema(db), db.execute("PRAGMA user_version").fetchone()) == (old, (number,))

    assert titles(store) == titles(stores()) == {"kept"}
    with store.read() as db, closing(empty_database()) as new:
        assert schema(db) == schema(new)
        assert db.execute("SELECT count(*) FROM _sqlite_migrations").fetchone() == (FORMAT,)
