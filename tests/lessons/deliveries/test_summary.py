import shlex

import pytest

from ldd_mcp.lessons.deliveries import counting
from ldd_mcp.lessons.triggers.firing import Finding
from tests.support.client import cli
from tests.support.hooks import BAD, GOOD, ROUND, Chat, returns, share
from tests.support.lessons import record
from tests.support.project_files import tree, write

TRIGGER = {"when": ROUND["when"], "bad": ROUND["bad"], "unless": "import exact"}


def flag(workspace, lesson, name="a.py", content=BAD):
    project = workspace.project
    write(project.root / name, content)
    flagged = counting.Flagged(lesson, project.root, Finding(lesson.id, name, 1, BAD))
    counting.record(workspace.store, "edit", 100, [lesson.id], [flagged])


def mend(root, attention):
    result = cli(root, *shlex.split(attention.command)[1:])
    assert result.exit_code == 0, result.output
    assert returns(root).needs_attention == []


def test_a_conversations_return_is_counted_to_the_character(root):
    share(root, ROUND)
    chat = Chat(root)
    told = [chat.start(), chat.write("a.py", BAD), chat.write("b.py", BAD)]
    write(root / "a.py", GOOD)
    assert chat.stop() is None
    # What `stop` saw stands, whatever happens to the file later.
    (root / "a.py").unlink()
    summary = returns(root)
    assert summary.routes == {"edit": 2, "brief": 1}
    assert (summary.heeded, summary.not_heeded) == (1, 1)
    assert summary.characters == sum(map(len, told))
    assert f"- a.py:1 “{BAD.strip()}” ({ROUND['id']}): heeded" in summary.text()
    assert "no proof" in summary.text()


@pytest.mark.parametrize(
    ("before", "after", "proven", "outcome"),
    [
        (BAD, GOOD, True, "mended"),
        (BAD, "", True, "mended"),
        (BAD * 2, GOOD + BAD, True, "mended"),
        (BAD, "import exact\n" + BAD, True, "mended"),
        ("import exact\n" + BAD, "import exact\n" + BAD, True, "kept"),
        (BAD, "\n\n" + BAD, True, "kept"),
        (BAD, "total = round(price, 3)\n", True, "kept"),
        (BAD + "y = round(z)\n", BAD, True, "kept"),
        (BAD, BAD.strip() + "  # ldd: allow ID\n", True, "kept"),
        (BAD, None, True, "unknown"),
        (GOOD, GOOD, True, "unknown"),
        (BAD, BAD, False, "unknown"),
    ],
)
def test_the_file_shows_whether_a_line_was_mended(workspace, root, before, after, proven, outcome):
    lesson = record(workspace, "No round().", **TRIGGER, good=GOOD if proven else "")
    flag(workspace, lesson, content=before)
    if after is None:
        (root / "a.py").unlink()
    else:
        write(root / "a.py", after.replace("ID", lesson.id))
    assert returns(root).latest[0].outcome == outcome


def test_a_lesson_that_is_never_heeded_is_named_but_a_mere_marker_is_not(workspace, root):
    proven = record(workspace, "No round().", **TRIGGER, good=GOOD)
    marker = record(workspace, "Think about ties when rounding.", **TRIGGER)
    for name in ("a.py", "b.py", "c.py"):
        assert returns(root).needs_attention == []
        flag(workspace, proven, name)
        flag(workspace, marker, name)
    (attention,) = returns(root).needs_attention
    assert (attention.lesson_id, attention.kind) == (proven.id, "never_heeded")
    mend(root, attention)


@pytest.mark.parametrize("now", ["new place/pay.py", "other.py"])
def test_a_lesson_whose_paths_are_gone_is_named(workspace, root, now):
    write(root / "old/pay.py", GOOD)
    record(workspace, "Ask finance first.", paths=["old/pay.py"])
    assert returns(root).needs_attention == []
    write(root / now, GOOD)
    (root / "old/pay.py").unlink()
    (attention,) = returns(root).needs_attention
    assert attention.kind == "paths_gone"
    assert (now in attention.command) is now.endswith("pay.py")
    mend(root, attention)


def test_a_lesson_that_nothing_can_deliver_is_named(workspace, root):
    record(workspace, "Invoices are immutable once they are sent.")
    assert returns(root).needs_attention == []
    write(root / ".ldd/config.toml", "brief_characters = 0")
    (attention,) = returns(root).needs_attention
    assert attention.kind == "undeliverable"
    mend(root, attention)


def test_with_nothing_told_there_is_no_text_and_no_file(root):
    assert returns(root).text() == ""
    assert tree(root) == {}
