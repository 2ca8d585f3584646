"""`write` stands for an edit by the user, or by a command whose end no hook has seen."""

import os
import re
import shutil
import time

import pytest

from ldd_mcp.clients.fields import Entry
from ldd_mcp.hooks.chains import _is_move
from tests.support.hooks import BAD, GOOD, ROUND, QuickChat, commit, git, share
from tests.support.project_files import write

LEGACY = "old = round(legacy)\n"


def places(text):
    return sorted(re.findall(r"^  at (.+?:\d+)", text or "", re.MULTILINE))


def begun(root):
    chat = QuickChat(root)
    chat.start()
    go_on(chat)
    return chat


def go_on(chat):
    chat.prompt()
    chat.command("./work &")
    # File dates lag the clock by a few milliseconds.
    time.sleep(0.02)


@pytest.fixture
def repository(root):
    share(root, ROUND)
    write(root / "a.py", LEGACY)
    commit(root)
    return root


def test_shell_edits_new_files_and_commits_are_told_once_with_todays_lines(repository):
    chat = begun(root := repository)
    write(root / "a.py", LEGACY + BAD)
    write(root / "mended.py", BAD)
    commit(root)
    write(root / "a.py", "import os\n" + LEGACY + BAD)
    write(root / "mended.py", GOOD)
    write(root / "new é.py", "\n" + BAD)
    assert places(chat.stop()) == ["a.py:3", "new é.py:2"]
    assert chat.stop() is None


def test_what_the_edit_hook_told_is_repeated_only_if_it_blocks(root):
    share(root, ROUND, ROUND | {"id": "l_0000ff", "lesson": "Required.", "severity": "block"})
    chat = begun(root)
    assert chat.write("a.py", BAD)
    text = chat.stop()
    assert ("l_0000ff" in text, ROUND["id"] in text) == (True, False)
    assert chat.stop() is None


def test_the_users_earlier_lines_are_theirs_even_when_the_agent_copies_and_commits_them(repository):
    root = repository
    write(root / "a.py", f"{LEGACY}def theirs():\n{BAD}")
    write(root / "draft.py", BAD)
    chat = begun(root)
    write(root / "a.py", f"def ours():\n{BAD}{LEGACY}def theirs():\n{BAD}")
    write(root / "draft.py", BAD + GOOD)
    commit(root)
    text = chat.stop()
    assert places(text) == ["a.py:2"]
    assert "and at line" not in text


def test_what_the_user_does_between_turns_is_theirs(repository):
    chat = begun(root := repository)
    assert chat.stop() is None
    write(root / "a.py", LEGACY + BAD)
    commit(root)
    write(root / "b.py", BAD)
    go_on(chat)
    write(root / "a.py", LEGACY + BAD + GOOD)
    write(root / "b.py", BAD + "y = round(z)\n")
    assert places(chat.stop()) == ["b.py:2"]


@pytest.mark.parametrize("move", ["checkout", "merge", "rebase", "conflict"])
def test_what_a_checkout_or_a_pull_brings_is_not_the_agents(repository, move):
    git(root := repository, "checkout", "-qb", "theirs")
    write(root / "theirs.py", BAD)
    write(root / "a.py", LEGACY + BAD)
    commit(root)
    git(root, "checkout", "-q", "main")
    chat = begun(root)
    if move == "checkout":
        git(root, "checkout", "-q", "theirs")
    write(root / "ours.py", BAD)
    if move == "conflict":
        write(root / "a.py", LEGACY + GOOD)
    commit(root)
    if move != "checkout":
        git(root, move.replace("conflict", "merge"), "theirs")
    assert places(chat.stop()) == ["ours.py:1"]


def test_a_moved_file_and_an_undone_commit_add_nothing(repository):
    write((root := repository) / "b.py", BAD)
    commit(root)
    chat = begun(root)
    git(root, "reset", "--soft", "HEAD~")
    write(root / "b.py", BAD + GOOD)
    git(root, "mv", "a.py", "c.py")
    write(root / "c.py", LEGACY)
    assert chat.stop() is None


def test_a_first_lesson_in_mid_conversation_covers_earlier_turns(root):
    write(root / "a.py", LEGACY)
    commit(root)
    write(root / "draft.py", BAD)
    write(root / "shared.py", BAD)
    chat = begun(root)
    write(root / "a.py", LEGACY + BAD)
    chat.write("shared.py", BAD + "y = round(z)\n")
    assert chat.stop() is None
    go_on(chat)
    share(root, ROUND)
    assert places(chat.stop()) == ["a.py:2", "shared.py:2"]


@pytest.mark.parametrize("history", ["no commit", "first commit", "no reflog"])
def test_with_little_or_no_history(root, history):
    share(root, ROUND)
    write(root / "a.py", LEGACY)
    if history == "no reflog":
        git(root, "config", "core.logAllRefUpdates", "false")
        commit(root)
    chat = begun(root)
    write(root / "a.py", LEGACY + BAD)
    write(root / "b.py", BAD)
    if history in ("first commit", "no reflog"):
        commit(root)
    assert places(chat.stop()) == ["a.py:2", "b.py:1"]


def test_with_no_earlier_hook_nothing_is_the_agents(repository):
    write(repository / "draft.py", BAD)
    assert QuickChat(repository).stop() is None


def test_outside_git_a_block_that_an_edit_tool_left_is_told_again(root):
    share(root, ROUND | {"severity": "block"})
    shutil.rmtree(root / ".git")
    write(root / "a.py", LEGACY)
    chat = begun(root)
    assert places(chat.write("a.py", LEGACY + BAD)) == ["a.py:2"]
    assert chat.write("mended.py", BAD)
    write(root / "mended.py", GOOD)
    assert places(chat.stop()) == ["a.py:2"]


def test_what_the_user_saves_after_interrupting_a_turn_is_theirs(repository):
    chat = begun(repository)
    write(repository / "theirs.py", BAD)
    go_on(chat)
    write(repository / "ours.py", BAD)
    assert places(chat.stop()) == ["ours.py:1"]


def test_a_line_that_was_taken_out_again_does_not_implicate_its_older_twin(repository):
    share(repository, ROUND | {"severity": "block"})
    chat = begun(repository)
    assert chat.write("a.py", LEGACY + LEGACY)
    write(repository / "a.py", LEGACY)
    assert chat.stop() is None


def test_a_compaction_does_not_lose_the_turns_shell_edits(repository):
    chat = begun(repository)
    write(repository / "b.py", BAD)
    chat.start("compact")
    assert places(chat.stop()) == ["b.py:1"]


def test_work_in_a_worktree_that_the_agent_made_is_seen_there(repository, tmp_path):
    chat = QuickChat(repository, env={"CLAUDE_PROJECT_DIR": str(repository)})
    go_on(chat)
    git(repository, "worktree", "add", "-q", other := tmp_path / "other")
    write(other / "a.py", LEGACY + BAD)
    commit(other)
    assert places(chat.stop(cwd=other)) == ["a.py:2"]


def test_a_project_in_a_subfolder_sees_only_its_own_files(root):
    share(root / "app", ROUND)
    commit(root)
    chat = begun(root / "app")
    write(root / "app/a.py", BAD)
    write(root / "b.py", BAD)
    assert places(chat.stop()) == ["a.py:1"]


def test_a_trigger_of_paths_alone_fires_only_where_the_agent_worked(root):
    share(root, {"id": "l_0000cc", "lesson": "Update the changelog.", "paths": ["api/*"]})
    write(root / ".ldd/config.toml", "brief_characters = 0")
    write(root / "api/theirs.py", GOOD)
    chat = begun(root)
    write(root / "api/theirs.py", GOOD)
    assert chat.stop() is None
    go_on(chat)
    write(root / "api/ours.py", GOOD)
    assert places(chat.stop()) == ["api/ours.py:1"]


def test_a_long_heredoc_is_read_in_one_pass():
    # With one pattern for the three words, this input would take days.
    heredoc = "cat <<END\n" + "ldd-mcp call " * 100_000
    assert not _is_move(Entry("call", heredoc, tool="Bash"))
    assert _is_move(Entry("call", heredoc + "log_step", tool="Bash"))


def test_all_of_eight_long_lessons_are_told_in_one_send_back(repository):
    ids = [f"l_{n:06}" for n in range(8)]
    share(repository, *(ROUND | {"id": id_, "lesson": f"{id_[2:]} " * 70} for id_ in ids))
    chat = begun(repository)
    write(repository / "b.py", BAD)
    text = chat.stop()
    assert all(f"{id_} “{id_[2:]}" in text for id_ in ids)
    assert places(text) == ["b.py:1"] * 8
    assert chat.stop() is None
    go_on(chat)
    assert chat.stop() is None


def test_the_users_uncommitted_file_stays_theirs_when_the_agent_moves_it(repository):
    for name in ("one.py", "two.py"):
        write(repository / name, f"round({name})\n" * 5)
    chat = begun(root := repository)
    (root / "one.py").rename(root / "moved.py")
    (root / "two.py").unlink()
    write(root / "extended.py", "round(two.py)\n" * 5 + BAD)
    assert places(chat.stop()) == ["extended.py:6"]


def test_a_file_that_the_agent_brought_in_counts_whatever_its_date(repository):
    chat = begun(repository)
    os.utime(write(repository / "copied.py", BAD), (1e9, 1e9))
    assert places(chat.stop()) == ["copied.py:1"]


def test_a_lesson_that_blocks_is_told_again_after_compaction(repository):
    share(repository, ROUND | {"severity": "block"})
    chat = begun(repository)
    write(repository / "b.py", BAD)
    assert places(chat.stop()) == ["b.py:1"]
    assert chat.stop() is None
    chat.start("compact")
    assert places(chat.stop()) == ["b.py:1"]


@pytest.mark.parametrize("name", ["ignored/b.py", "../other/b.py"])
def test_a_lesson_that_the_edit_hook_held_back_is_told_wherever_the_file_is(repository, name):
    write((root := repository) / ".ldd/config.toml", "hook_lessons = 0")
    write(root / ".gitignore", "ignored/\n")
    git(root, "worktree", "add", "-q", "../other")
    chat = begun(root)
    assert chat.write(name, BAD) is None
    assert re.findall(r"l_\w+", chat.stop()) == [ROUND["id"]]
    assert chat.stop() is None


def test_a_reminder_that_the_brief_held_never_sends_the_agent_back(root):
    share(root, {"id": "l_0000cc", "lesson": "Update the changelog.", "paths": ["api/*"]})
    chat = begun(root)
    write(root / "api/ours.py", GOOD)
    assert chat.stop() is None
