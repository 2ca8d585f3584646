"""`git clean -fdx` takes the store. The automatic copy, and `restore`, bring it back."""

import json
import os
import re
import shlex
import shutil
import subprocess
import threading
import time
from contextlib import closing
from unittest.mock import Mock

import pytest

from ldd_mcp.lessons import recording
from ldd_mcp.lessons.bulk import as_draft
from ldd_mcp.project import find_project
from ldd_mcp.store import copies, records
from ldd_mcp.store.store import Store
from tests.faults.wire import OPENING, Wire, until
from tests.support.client import cli
from tests.test_project import git


def record(root, lesson):
    """As a process that ends at once."""
    return json.loads(cli(root, "call", "log_lesson", json.dumps({"lesson": lesson})).stdout)


def clean(root):
    git(root, "clean", "-fdx")
    assert not (root / ".ldd").exists()


def listed(root):
    return cli(root, "lessons").stdout


def command_in(text):
    return shlex.split(re.search(r"`ldd-mcp (restore[^`]*)`", text)[1])


def copied(root):
    return b"".join(path.read_bytes() for path in copies.all_copies(find_project(root)))


def test_lessons_survive_git_clean_and_one_command_restores_them(root, tmp_path):
    for lesson in ("Quokkas need UTC.", "Wombats need locks."):
        record(root, lesson)
    record(root, "Numbats need retries.")
    before = listed(root)
    clean(root)
    command = command_in(cli(root, "lessons").stderr)
    assert command == command_in(cli(root, "doctor").output)
    assert "Restored 3 lessons" in cli(tmp_path, *command).stdout
    assert listed(root) == before
    assert cli(root, "lessons").stderr == git(root, "status", "--porcelain") == ""
    assert "no earlier one was lost" in cli(root, "restore").stderr


def test_a_running_server_saves_its_last_writes_and_its_refusal_names_the_command(root):
    with Wire(root) as server:
        first = server.open_chain()
        last = server.open_chain()
        clean(root)
        command = command_in(server.refused("prime_antithesis", **OPENING))
        assert command == command_in(server.refused("cot_health", chain_id=last))
        assert cli(root, *command).exit_code == 0
        assert {item["id"] for item in server.call("cot_health")["open"]} == {first, last}


def test_a_server_that_is_killed_has_copied_its_lessons(root):
    with Wire(root) as server:
        server.open_chain()
        server.call("log_lesson", lesson="Quokkas need UTC.")
        until(lambda: b"Quokkas" in copied(root))


def test_a_fresh_start_is_told_of_the_copy_and_both_stores_are_kept(root):
    record(root, "Quokkas need UTC.")
    clean(root)
    with Wire(root) as server:
        (warning,) = server.call("log_lesson", lesson="Wombats need locks.")["warnings"]
        assert "warnings" not in server.call("cot_health")
        assert server.hang_up() == 0
    clean(root)
    record(root, "Numbats need retries.")
    assert "Restored 2 lessons" in cli(root, *command_in(warning)).stdout
    assert len(copies.all_copies(find_project(root))) == 1
    clean(root)
    cli(root, "restore")
    assert all(word in listed(root) for word in ("Quokkas", "Wombats", "Numbats"))


def test_each_lost_store_keeps_its_copy_until_it_is_discarded(root):
    for name in ("Quokkas", "Wombats"):
        record(root, f"{name} need UTC.")
        clean(root)
    assert "2 lost stores" in cli(root, "restore", "--discard").stdout
    assert cli(root, "lessons").stderr == ""


@pytest.mark.parametrize("since", ["nothing", "a clean", "a fresh start"])
def test_forget_reaches_the_copies(root, since):
    secret = record(root, "Quokkas need UTC.")["lesson_id"]
    record(root, "Wombats need locks.")
    if since != "nothing":
        clean(root)
    if since == "a fresh start":
        record(root, "Numbats need retries.")
    assert cli(root, "forget", secret).exit_code == 0
    assert b"uokka" not in copied(root)
    shutil.rmtree(root / ".ldd", ignore_errors=True)
    cli(root, "restore")
    assert ("Wombats" in listed(root), "Quokkas" in listed(root)) == (True, False)


def test_a_team_lesson_is_forgotten_beside_a_lost_stores_copy(root):
    record(root, "Wombats need locks.")
    clean(root)
    (root / ".ldd").mkdir()
    (root / ".ldd" / "lessons.jsonl").write_text('{"id": "l_abcdef123456", "lesson": "Quokkas."}')
    assert "Quokkas" in listed(root)
    assert cli(root, "forget", "l_abcdef123456").exit_code == 0


def test_forget_keeps_the_permissions_of_a_lost_stores_copy(root):
    secret = record(root, "Quokkas need UTC.")["lesson_id"]
    record(root, "Wombats need locks.")
    clean(root)
    (copy,) = (root / ".git" / "ldd-mcp").rglob("*.db")
    copy.chmod(0o640)
    assert cli(root, "forget", secret).exit_code == 0
    assert b"uokka" not in copy.read_bytes()
    assert copy.stat().st_mode & 0o777 == 0o640


def test_a_damaged_store_is_set_aside_and_never_becomes_the_copy(root):
    record(root, "Quokkas need UTC.")
    (root / ".ldd" / "memory.db").write_bytes(b"junk" * 9000)
    assert cli(root, "call", "log_lesson", '{"lesson": "Lost."}').exit_code == 1
    assert "Moved the damaged store" in cli(root, "restore").stdout
    assert "Quokkas" in listed(root)
    (aside,) = (root / ".ldd").glob("*.damaged-*/memory.db")
    assert aside.read_bytes() == b"junk" * 9000


def test_a_named_backup_is_added_to_the_store_and_any_other_file_is_refused(root, tmp_path):
    record(root, "Quokkas need UTC.")
    cli(root, "backup", tmp_path / "kept.db")
    cli(root, "export", tmp_path / "export")
    (tmp_path / "empty").touch()
    other = tmp_path / "other"
    other.mkdir()
    for name in ("export", "empty"):
        assert "is not a backup" in cli(other, "restore", tmp_path / name).stderr
    assert not (other / ".ldd").exists()
    record(other, "Wombats need locks.")
    assert "Restored 1 lesson" in cli(other, "restore", tmp_path / "kept.db").stdout
    assert ("Quokkas" in listed(other), "Wombats" in listed(other)) == (True, True)
    assert (tmp_path / "kept.db").exists()


def test_projects_of_one_repository_keep_apart_and_survive_a_move(root, tmp_path):
    for name in ("a", "b"):
        (root / name).mkdir()
        record(root / name, f"Project {name} needs UTC.")
        shutil.rmtree(root / name / ".ldd")
    moved = root.rename(tmp_path / "moved")
    cli(moved / "b", "restore")
    assert ("Project a" in listed(moved / "b"), "Project b" in listed(moved / "b")) == (False, True)


def test_a_large_store_is_copied_on_exit_for_a_lesson_but_not_for_every_write(root, monkeypatch):
    monkeypatch.setattr(copies, "_DELAY_SECONDS", 600)

    def write(title, size=1):
        with closing(Store(find_project(root))) as store, store.write() as db:
            records.create(db, "debate", title, {"text": "x" * size})

    write("First", 8_000_000)
    write("Second")
    assert (b"First" in copied(root), b"Second" in copied(root)) == (True, False)
    record(root, "Quokkas need UTC.")
    assert b"Quokkas" in copied(root)
    os.utime(*copies.all_copies(find_project(root)), (0, 0))
    write("Third")
    assert b"Third" in copied(root)


@pytest.mark.parametrize(("took", "delay"), [(0.01, 1), (0.5, 14.5), (20, 40)])
def test_a_slow_copy_puts_off_the_next_but_not_the_one_at_exit(root, monkeypatch, took, delay):
    clock, timers, write_copy = [100.0], [], copies.write_copy

    def slowly(*arguments):
        write_copy(*arguments)
        clock[0] += took

    def timer(seconds, function):
        timers.append((seconds, function))
        return Mock()

    monkeypatch.setattr(copies, "write_copy", slowly)
    monkeypatch.setattr(copies, "time", Mock(wraps=time, monotonic=lambda: clock[0]))
    monkeypatch.setattr(copies, "threading", Mock(wraps=threading, Timer=timer))
    with closing(Store(find_project(root))) as store:
        recording.record(store, as_draft({"lesson": "Quokkas need UTC."}), timeout=1)
        timers[0][1]()
        recording.record(store, as_draft({"lesson": "Wombats need locks."}), timeout=1)
        assert [seconds for seconds, _ in timers] == [1, delay]
        assert (b"Quokkas" in copied(root), b"Wombats" in copied(root)) == (True, False)
    assert b"Wombats" in copied(root)


def test_a_git_folder_that_takes_no_copy_fails_no_work(root):
    (root / ".git" / "ldd-mcp").touch()
    assert record(root, "Quokkas need UTC.")["lesson_id"]
    subprocess.run(["git", "-C", root, "fsck"], check=True, capture_output=True)
