import sqlite3
from contextlib import closing
from pathlib import Path

from tests.support.hooks import FORCE, ROUND, QuickChat, returns, share
from tests.support.project_files import write

PUSH = "git push --force origin main"


def test_a_command_is_refused_once_and_then_runs(root):
    share(root, FORCE, ROUND)
    chat = QuickChat(root)
    assert chat.command("python -c 'round(1)'") is None
    assert chat.command("git push --force-with-lease") is None
    text = chat.command(PUSH)
    assert all(part in text for part in (FORCE["id"], FORCE["lesson"], "send it again"))
    assert [chat.command(PUSH), chat.command(PUSH)] == [None, None]
    assert chat.command("git push --force origin release")
    assert QuickChat(root, "two").command(PUSH)
    chat.stop()
    result = returns(root).lessons[FORCE["id"]]
    assert (result.told, result.kept, result.mended, result.unknown) == (3, 1, 0, 1)


def test_a_block_refuses_each_time(root):
    share(root, FORCE | {"severity": "block"})
    chat = QuickChat(root)
    assert all("refused each time" in chat.command(PUSH) for _ in range(3))


def test_with_no_cache_folder_the_project_remembers(root, tmp_path):
    share(root, FORCE)
    chat = QuickChat(root, env={"XDG_CACHE_HOME": str(write(tmp_path / "a file", ""))})
    assert chat.command(PUSH)
    assert chat.command(PUSH) is None


def test_a_refusal_that_cannot_be_remembered_is_not_made_unless_it_blocks(root, tmp_path):
    chat = QuickChat(root, env={"XDG_CACHE_HOME": str(write(tmp_path / "a file", ""))})
    write(root / ".ldd/conversations.db/a file", "")
    share(root, FORCE)
    assert chat.command(PUSH) is None
    share(root, FORCE | {"severity": "block"})
    assert chat.command(PUSH)


def test_a_block_refuses_while_another_hook_holds_the_state(root):
    share(root, FORCE | {"severity": "block"})
    chat = QuickChat(root)
    chat.start()
    path = Path.home() / ".cache/ldd-mcp/conversations.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert chat.command(PUSH)


def test_a_command_that_find_starts_is_refused(root):
    pnpm = {"when": "^npm install", "unless": "", "bad": "npm install zod", "good": "pnpm add zod"}
    share(root, FORCE | pnpm)
    chat = QuickChat(root)
    assert chat.command(r"find . -name package.json -execdir npm install \;")
    assert chat.command(r"find . -name package.json -exec grep 'npm install' {} +") is None
