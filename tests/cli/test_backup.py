import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

from ldd_mcp.store import records
from ldd_mcp.store.database import now
from tests.support.client import cli


def add(workspace, n=1):
    with workspace.store.write() as db:
        for _ in range(n):
            record = records.create(db, "debate", "Which queue?", {"text": "x" * 500})
            records.append(db, record.id, records.Event("turn", now(), {}))


def counts(path):
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        query = "SELECT (SELECT count(*) FROM records), (SELECT count(*) FROM events)"
        return db.execute(query).fetchone()


def written(result):
    assert result.exit_code == 0, result.output
    return Path(result.output.splitlines()[0].removeprefix("Wrote "))


def git_status(root):
    return subprocess.check_output(["git", "status", "--porcelain", "-uall"], cwd=root)


def test_each_copy_made_amid_writes_is_whole_and_holds_what_came_before(root, workspace):
    done, acknowledged = threading.Event(), [add(workspace)]

    def write():
        while not done.is_set():
            acknowledged.append(add(workspace))

    writer = threading.Thread(target=write)
    writer.start()
    try:
        copies = [(len(acknowledged), written(cli(root, "backup"))) for _ in range(5)]
    finally:
        done.set()
        writer.join()
    for before, path in copies:
        made, events = counts(path)
        assert before <= made == events
    assert set((root / ".ldd" / "backups").iterdir()) == {path for _, path in copies}
    assert git_status(root) == b""


@pytest.mark.parametrize("fresh_clone", [False, True])
def test_a_backup_is_restored_as_its_message_says(root, workspace, tmp_path, fresh_clone):
    add(workspace, 3)
    result = cli(root, "backup", tmp_path)
    assert f"move memory.db* out of {root / '.ldd'}, and copy the backup there" in result.output
    add(workspace, 2)
    workspace.store.close()
    for path in (root / ".ldd").glob("*" if fresh_clone else "memory.db*"):
        path.rename(tmp_path / path.name)
    shutil.copy(written(result), workspace.store.path)
    add(workspace)
    workspace.store.close()
    assert counts(workspace.store.path) == (4, 4)
    assert git_status(root) == b""


@pytest.mark.skipif(sys.platform == "win32", reason="no file modes")
def test_a_backup_is_private(root, workspace):
    add(workspace)
    assert written(cli(root, "backup")).stat().st_mode & 0o777 == 0o600


def test_a_disk_without_hard_links_takes_a_backup(root, workspace, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    add(workspace)
    monkeypatch.setattr(os, "link", refuse)
    assert counts(written(cli(root, "backup"))) == (1, 1)


@pytest.mark.parametrize("name", ["notes.txt", ".ldd/memory.db", ".ldd/memory.db-journal"])
def test_no_file_is_overwritten(root, workspace, name):
    add(workspace)
    workspace.store.close()
    (root / "notes.txt").write_text("Mine.")
    result = cli(root, "backup", root / name)
    assert (result.exit_code, "Name another file" in result.output) == (1, True)
    assert ((root / "notes.txt").read_text(), counts(workspace.store.path)) == ("Mine.", (1, 1))


def test_no_store_is_made_to_be_backed_up(root):
    result = cli(root, "backup")
    assert (result.exit_code, "There is no store" in result.output) == (1, True)
    assert not (root / ".ldd").exists()


def test_a_damaged_store_leaves_nothing_that_looks_like_a_backup(root, workspace):
    add(workspace, 200)
    workspace.store.close()
    with workspace.store.path.open("r+b") as stream:
        stream.seek(-8192, os.SEEK_END)
        stream.write(b"junk" * 2048)
    result = cli(root, "backup")
    assert (result.exit_code, "is damaged" in result.output) == (1, True)
    assert not list((root / ".ldd" / "backups").iterdir())


@pytest.mark.parametrize("command", ["backup", "export", "report"])
@pytest.mark.parametrize("name", ["-", "new/"])
def test_no_file_is_named_after_a_folder_or_a_dash(root, workspace, monkeypatch, command, name):
    add(workspace)
    monkeypatch.chdir(root)
    result = cli(root, command, name)
    assert (result.exit_code, "name a file" in result.stderr) == (2, True)
    assert git_status(root) == b""


def test_a_backup_is_not_taken_for_text(root, workspace):
    add(workspace)
    backup = written(cli(root, "backup"))
    assert "use `ldd-mcp restore`" in cli(root, "import", backup).stderr
    assert "is a database, so it is left alone" in cli(root, "export", backup).stderr
    assert counts(backup) == (1, 1)
