"""A running server on a disk that is full, read-only, locked or tampered with."""

import resource
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager

from tests.faults.crowd import integrity
from tests.faults.wire import DOUBT, OPENING, Wire, obey_file_modes
from tests.support.client import PROGRAM, cli


def open_ids(server):
    return {item["id"] for item in server.call("cot_health")["open"]}


def configure(root, text):
    (root / ".ldd").mkdir(exist_ok=True)
    (root / ".ldd" / "config.toml").write_text(text)


@contextmanager
def locked(root):
    with closing(sqlite3.connect(root / ".ldd" / "memory.db", isolation_level=None)) as db:
        db.execute("BEGIN EXCLUSIVE")
        yield


def test_a_full_disk_refuses_writes_until_there_is_room(root):
    store = root / ".ldd" / "memory.db"
    with Wire(root) as server:
        for room in (1000, 5000, 40_000):
            server.limit(resource.RLIMIT_FSIZE, room)
            assert "full or failing disk" in server.refused("prime_antithesis", **OPENING)
            assert open_ids(server) == set()
        server.limit(resource.RLIMIT_FSIZE, None)
        kept = {server.open_chain()}
        server.limit(resource.RLIMIT_FSIZE, store.with_name("memory.db-wal").stat().st_size + 5000)
        assert "Free some space" in server.refused("prime_antithesis", **OPENING)
        assert open_ids(server) == kept
        server.limit(resource.RLIMIT_FSIZE, None)
        kept.add(server.open_chain())
        # Its last checkpoint finds no room either.
        server.limit(resource.RLIMIT_FSIZE, 20_000)
        assert server.hang_up() == 0
    assert integrity(store) == "ok"
    with Wire(root) as server:
        server.limit(resource.RLIMIT_FSIZE, 0)
        assert open_ids(server) == kept


def test_a_backup_to_a_full_disk_leaves_nothing(root, tmp_path):
    cli(root, "call", "run_socratic", '{"message": "Hello"}')
    (tmp_path / "out").mkdir()
    done = subprocess.run(
        [*PROGRAM, "backup", "--project", root, tmp_path / "out"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "Free some space" in done.stderr) == (1, True)
    assert not list((tmp_path / "out").iterdir())


def test_a_read_only_store_is_read_and_left_as_it_is(root):
    folder = root / ".ldd"
    with Wire(root, prepare=obey_file_modes) as server:
        root.chmod(0o555)
        assert "Make the project folder writable" in server.refused("prime_antithesis", **OPENING)
        root.chmod(0o755)

        def is_read_but_not_written(expected):
            before = sorted(folder.iterdir())
            for path in (folder, folder / "memory.db"):
                mode = path.stat().st_mode
                path.chmod(mode & 0o555)
                assert "read-only" in server.refused("prime_antithesis", **OPENING)
                assert open_ids(server) == expected
                path.chmod(mode)
            assert sorted(folder.iterdir()) == before

        with Wire(root) as owner:
            kept = {owner.open_chain()}
            is_read_but_not_written(kept)
        is_read_but_not_written(kept)  # From the log of a writer that was killed.
        assert integrity(folder / "memory.db") == "ok"
        is_read_but_not_written(kept)  # With no log.
        folder.chmod(0)
        assert str(folder) in server.refused("cot_health")
        folder.chmod(0o755)
        assert {server.open_chain(), *kept} == open_ids(server)


def test_a_lock_held_elsewhere_stops_only_writes_and_each_waits_once(root):
    configure(root, "lock_timeout = 1")
    with Wire(root) as server:
        kept = {server.open_chain()}
        with locked(root):
            started = time.monotonic()
            waiting = [server.begin("prime_antithesis", **OPENING) for _ in range(80)]
            server.ping()
            assert open_ids(server) == kept
            server.call("quant_synthesis", prior=0.9, antitheses=[DOUBT], task_type="code")
            for number in waiting:
                assert "stayed locked by another writer for 1 s" in server.outcome(number)
            # In turns of eight threads, the last would have waited ten times over.
            assert 1 <= time.monotonic() - started < 10
        assert {server.open_chain(), *kept} == open_ids(server)


def test_a_call_that_waits_for_the_lock_can_be_cancelled_and_delays_no_exit(root):
    configure(root, "lock_timeout = 600")
    with Wire(root) as server:
        kept = {server.open_chain()}
        with locked(root):
            first, *_ = [server.begin("prime_antithesis", **OPENING) for _ in range(12)]
            assert open_ids(server) == kept
            server.notify("notifications/cancelled", requestId=first)
            server.ping()
            assert server.hang_up() == 0
    with closing(sqlite3.connect(root / ".ldd" / "memory.db")) as db:
        assert set(db.execute("SELECT id FROM records").fetchall()) == {tuple(kept)}


def test_a_server_outlives_its_store_and_takes_up_a_backup(root, tmp_path):
    store, backup = root / ".ldd" / "memory.db", tmp_path / "backup.db"
    with Wire(root) as server:
        kept = {server.open_chain()}
        assert cli(root, "backup", backup).exit_code == 0
        for garbage in (b"junk" * 50_000, b""):
            server.open_chain()
            store.write_bytes(garbage)
            for _ in range(2):
                assert "is damaged" in server.refused("prime_antithesis", **OPENING)
            assert store.read_bytes() == garbage
            assert cli(root, "restore", backup).exit_code == 0
            assert open_ids(server) == kept
            shutil.rmtree(next(store.parent.glob("*.damaged-*")))
        store.unlink()
        assert "was deleted" in server.refused("cot_health")
        assert {server.open_chain()} == open_ids(server)
        store.write_bytes(b"junk")
        assert server.hang_up() == 0
    assert store.read_bytes() == b"junk"
