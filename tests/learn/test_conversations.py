import tracemalloc
from pathlib import Path

import pytest

from tests.learn.helpers import add, converse, offered, page, texts
from tests.support.client import cli
from tests.support.project_files import write

ALL = "--conversations"
REQUEST, CORRECTION = "Add a refund button.", "No, we never use floats for money."
KEY = "ghp_" + "a1B2" * 9


@pytest.mark.parametrize("client", ["claude", "codex", "gemini"])
def test_a_correction_comes_first_with_what_the_agent_had_done(root, tmp_path, client):
    work = [("said", "On it."), ("edited", f"{root}/pay.py"), ("ran", "pytest"), ("said", "Done.")]
    converse(client, root, ("ran", "ls"), REQUEST, *work, CORRECTION, ("said", "Fixed."), "ok")
    converse(client, tmp_path / "other", "Never read another project.", name="two")
    write(root / "CLAUDE.md", "Tag each release.")
    assert texts(root) == ["Tag each release."]
    found = offered(root, ALL)
    assert [each["text"] for each in found] == [CORRECTION, "Tag each release.", REQUEST]
    assert found[0]["context"] == "Agent edited pay.py\nAgent ran: pytest\nAgent said: Done."
    assert "2026-01-02" in found[0]["source"]
    assert not (root / ".ldd").exists()
    assert not (Path.home() / ".cache").exists()


def test_a_repeated_message_is_offered_once_and_ahead_of_its_equals(root):
    converse("claude", root, "Use the blue theme.", day="2026-01-01")
    converse("codex", root, "use the blue theme", day="2026-01-02")
    converse("gemini", root, REQUEST, day="2026-01-03")
    assert texts(root, ALL) == ["use the blue theme", REQUEST]


def test_torn_lines_are_skipped_and_secrets_masked(root):
    pasted = f"{'x ' * 290}{KEY} {'y ' * 20_000}Always push with {KEY} \ud800"
    path = converse("claude", root, ("ran", f"{'z ' * 88}{KEY}"), pasted, CORRECTION)
    first, *rest = path.read_bytes().splitlines(True)
    path.write_bytes(b"".join([first, b'{"type":"us\xff\n[1]\n', *rest, b'{"type":"user","mes']))
    result = cli(root, "learn", ALL, "--json")
    assert "Always push with" in result.stdout
    assert CORRECTION in result.stdout
    assert "ghp_" not in result.stdout
    assert len(result.stdout) < 3000


def test_a_recorded_dismissed_or_quoted_message_is_not_offered_again(root):
    two_rules = "We always tag a release. And never push on a Friday."
    quoted = "Thanks. From now on, run the linter before you commit. Carry on."
    converse("claude", root, CORRECTION, REQUEST, two_rules, quoted)
    ids = {each["text"]: each["id"] for each in offered(root, ALL)}
    add(
        root,
        {"lesson": "Use Decimal.", "candidate": ids[CORRECTION]},
        {"lesson": "Tag releases.", "said": "We always tag a release", "topics": ["release"]},
        {"lesson": "Lint.", "said": "from now on, run the linter before you commit", "paths": "*"},
    )
    cli(root, "learn", "--dismiss", ids[REQUEST])
    left = page(root, ALL)
    assert ([each["text"] for each in left["candidates"]], left["total"]) == ([two_rules], 1)


def test_pages_cover_every_message_once_and_progress_is_shown(root):
    converse("claude", root, "Never do the first thing.", name="two")
    converse("claude", root, *(f"Add page {n}." for n in range(4)))
    assert "Reading" in cli(root, "learn", ALL).stderr
    pages = [texts(root, ALL, "--limit", 2, "--page", number) for number in (1, 2, 3)]
    assert list(map(len, pages)) == [2, 2, 1]
    assert [text for each in pages for text in each] == texts(root, ALL)


def test_memory_does_not_grow_with_the_transcript(root):
    turns = [x for n in range(200) for x in (("said", "word " * 20_000), f"Add page {n}.")]
    size = converse("claude", root, *turns).stat().st_size
    texts(root)
    tracemalloc.start()
    found = page(root, ALL, "--limit", 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found["total"] == 200
    assert peak < size / 4


def test_a_correction_ranks_above_a_pasted_plan(root):
    plan = "Implement this:\n\n# Plan\n" + "- It must always retry, and we never block.\n" * 5
    converse("claude", root, "please don't amend commits", plan)
    assert texts(root, ALL)[0] == "please don't amend commits"


def test_the_users_own_rules_and_memories_are_read_only_on_request(root):
    own = write(Path.home() / ".claude/CLAUDE.md", "- Never force a push.\n")
    memory = converse("claude", root).parent / "memory"
    write(memory / "MEMORY.md", "- [Tags](tags.md) — about tags\n")
    write(memory / "tags.md", "---\nname: tags\ntype: feedback\n---\nTag each release.\n")
    assert texts(root) == []
    found = offered(root, ALL)
    scopes = [(each["text"], each.get("scope")) for each in found]
    assert scopes == [("Never force a push.", "user"), ("Tag each release.", None)]
    assert str(own.parent) not in str(found)
    cli(root, "learn", "--dismiss", found[0]["id"])
    add(root, {"lesson": "Tag.", "topics": ["release"], "candidate": found[1]["id"]})
    assert texts(root, ALL) == []
