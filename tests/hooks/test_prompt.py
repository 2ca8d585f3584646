import re

from tests.support.hooks import FORCE, ROUND, QuickChat, share
from tests.support.lessons import teach
from tests.support.project_files import tree, write

REQUEST = "Add sales tax to the checkout."


def test_a_request_brings_its_lesson_once(root):
    share(root, ROUND, FORCE)
    chat = QuickChat(root)
    assert chat.prompt("Fix the typo in the README.") is None
    assert chat.prompt(f"ldd: lines added match. {REQUEST}") is None
    text = chat.prompt(REQUEST)
    assert ROUND["lesson"] in text
    assert FORCE["id"] not in text
    assert chat.prompt(REQUEST) is None


def test_what_the_brief_held_is_not_told_again(root):
    share(root, ROUND)
    chat = QuickChat(root)
    assert ROUND["id"] in chat.start()
    assert chat.prompt(REQUEST) is None
    assert chat.start("resume") is None
    share(root, ROUND, FORCE)
    text = chat.start("resume")
    assert (FORCE["id"] in text, ROUND["id"] in text) == (True, False)
    assert ROUND["id"] in chat.start("compact")


def test_a_subagent_gets_the_brief_and_the_requests_lessons(root):
    share(root, ROUND | {"task_type": "code"}, FORCE)
    chat = QuickChat(root)
    assert ROUND["id"] not in chat.start()
    assert ROUND["id"] in chat.prompt(REQUEST)
    text = chat.hook("subagent", agent_id="helper")
    assert ROUND["id"] in text
    assert FORCE["id"] in text


def test_a_chains_lesson_is_found_by_its_words(workspace, root):
    teach(workspace, text="Webhook retries duplicate invoices without an idempotency header.")
    assert "idempotency" in QuickChat(root).prompt("Webhook retries duplicate our invoices.")


def test_what_the_client_loads_anyway_is_told_only_at_a_line(root):
    share(root, ROUND | {"origin": ["CLAUDE.md#0123abcd"]})
    assert QuickChat(root, "before").start()
    write(root / "CLAUDE.md", ROUND["lesson"])
    chat = QuickChat(root)
    assert [chat.start(), chat.prompt(REQUEST)] == [None, None]
    assert chat.write("a.py", "round(1)\n")


def test_with_no_lessons_a_prompt_gets_no_message_and_leaves_no_file(root):
    assert QuickChat(root).prompt("No, we never log card numbers.") is None
    assert tree(root) == {}


def test_among_equal_matches_those_that_no_edit_will_bring_come_first(root):
    write(root / ".ldd/config.toml", "brief_characters = 0\nhook_lessons = 2\n")
    triggers = [{"when": "refund", "unless": "ledger"}, {"when": "float"}, {}]
    lessons = [
        {"id": f"l_00000{n}", "lesson": f"Chargeback rule {n}.", "topics": ["chargeback"]} | trigger
        for n, trigger in enumerate(triggers)
    ]
    share(root, *lessons)
    told = QuickChat(root).prompt("Handle a chargeback.")
    assert re.findall(r"l_\d+", told) == ["l_000002", "l_000001"]
