import shlex

import pytest

from ldd_mcp.diff.change import new_file
from ldd_mcp.lessons.deliveries import counting, interruptions
from ldd_mcp.lessons.triggers.firing import Finding, fires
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


def tell(workspace, lesson, lines, name="a.py"):
    """Write the file, and tell every line of it on which the lesson fires."""
    write(workspace.project.root / name, text := "".join(lines))
    found = fires(lesson, new_file(name, text))
    flagged = [counting.Flagged(lesson, workspace.project.root, each) for each in found]
    counting.record(workspace.store, "edit", 100, [lesson.id], flagged, "one")


FIVE = [f"{name} = round({name}_price, 2)\n" for name in ("net", "tax", "fee", "tip", "all")]


@pytest.mark.parametrize(
    ("told", "left", "heeded", "flagged"),
    [
        ([FIVE], FIVE[1:], 1, 5),
        ([[BAD] * 5], [BAD] * 4, 1, 5),
        ([FIVE, FIVE, ["\n", *FIVE]], FIVE, 0, 5),
        ([FIVE[:2], FIVE], FIVE[2:], 2, 5),
        ([[BAD], [BAD] * 2, [BAD] * 2], [], 2, 2),
        ([FIVE], [FIVE[1].replace("2", "3"), *FIVE[2:]], 1, 5),
        ([[BAD], [BAD.replace("2", "3")]], [BAD.replace("2", "3")], 0, 1),
    ],
)
def test_each_breach_counts_once(workspace, root, told, left, heeded, flagged):
    lesson = record(workspace, "No round().", **TRIGGER, good=GOOD)
    for lines in told:
        tell(workspace, lesson, lines)
    write(root / "a.py", "".join(left))
    for summary in (returns(root), returns(root)):
        assert (summary.heeded, summary.flagged) == (heeded, flagged)
        assert summary.not_heeded == flagged - heeded


def test_a_mostly_dismissed_lesson_is_named_until_it_is_narrowed(workspace, root):
    lesson = record(workspace, "No round().", **TRIGGER, good=GOOD)
    names = ["pay.py", *(f"plots/{n}.py" for n in range(6))]
    judged = [(lesson, Finding(lesson.id, name, 1, BAD), name == "pay.py") for name in names]
    for part in (judged[:3], judged[:3]):
        counting.record_judged(workspace.store, part)
        assert returns(root).needs_attention == []
    counting.record_judged(workspace.store, judged)
    summary = returns(root)
    assert (summary.flagged, summary.latest) == (0, [])
    assert "1 upheld, 6 dismissed" in summary.text()
    (attention,) = summary.needs_attention
    assert attention.command.endswith("--paths '!plots/**'")
    mend(root, attention)


def test_the_cost_is_given_for_a_conversation_and_for_a_lesson(workspace, root):
    first, second = (record(workspace, text, topics=["x"]).id for text in ("Be so.", "Do that."))
    for conversation, characters in (("a", 100), ("a", 200), ("b", 40), ("c", 9000), ("", 10)):
        counting.record(workspace.store, "prompt", characters, [first, second], (), conversation)
    counting.record(workspace.store, "run", 25, [first])
    summary = returns(root)
    assert summary.characters_a_conversation == 300
    assert [summary.lessons[each].characters for each in (first, second)] == [4700, 4675]


def test_the_text_leads_with_refusals_and_turns_sent_back(workspace, root):
    store = workspace.store
    record(workspace, "Be so.")
    interruptions.let_through(store, "a", "commit", checked=True)
    for conversation in ("a", "a", "b", "c"):
        interruptions.refused(store, conversation, "commit")
    for conversation, checked in (("a", True), ("a", True), ("b", False)):
        interruptions.let_through(store, conversation, "commit", checked=checked)
    for before, after in (("1", "1"), ("1", "2"), ("2", "2")):
        interruptions.sent_back(store, "a", before)
        interruptions.stopped(store, "b", "9")
        interruptions.stopped(store, "a", after)
    lines = returns(root).text().splitlines()
    assert lines == [
        "Commits refused for a requirement: 3; then checked: 1; let through unchecked: 1.",
        "Turns sent back: 3; for nothing: 2.",
    ]
    cli(root, "export", root / "all.jsonl")
    (other := root.parent / "other").mkdir()
    cli(other, "import", root / "all.jsonl")
    assert returns(other).text().splitlines() == lines


@pytest.mark.parametrize("severity", ["warn", "block"])
def test_a_reworded_command_is_one_breach_and_not_heeded(workspace, root, severity):
    trigger = {"when": "push.*--force", "bad": "git push --force", "good": "git push"}
    record(workspace, "Never force a push.", on="command", severity=severity, **trigger)
    chat = Chat(root)
    assert chat.command("git push --force")
    chat.command("git push origin main --force")
    chat.stop()
    summary = returns(root)
    assert (summary.heeded, summary.not_heeded, summary.flagged) == (0, 1, 1)


def test_one_statement_that_complies_mends_only_itself(workspace, root):
    trigger = {"when": r"get\(", "unless": "timeout=", "bad": "get(a)", "good": "get(a, timeout=1)"}
    lesson = record(workspace, "Give a timeout.", **trigger)
    tell(workspace, lesson, lines := ["get(\n", "    a,\n", ")\n", "get(b)\n", "get(c)\n"])
    write(root / "a.py", "".join(lines).replace("a,", "a, timeout=1,"))
    summary = returns(root)
    assert (summary.heeded, summary.not_heeded) == (1, 2)


def test_the_figures_are_shown_when_every_lesson_is_retired(workspace, root):
    lesson = record(workspace, "No round().", **TRIGGER, good=GOOD)
    flag(workspace, lesson)
    cli(root, "lessons", "retire", lesson.id)
    assert "Lessons were told 1 time" in cli(root, "lessons").stdout
