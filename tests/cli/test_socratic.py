"""The real program, at a pseudo-terminal and on a pipe."""

import io
import json
import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager

import pexpect

from ldd_mcp.dialogue import service
from ldd_mcp.model.tokens import estimate_messages
from tests.support.client import PROGRAM, allow_interrupt, cli
from tests.support.dialogue import said, sent, socrates, stage_of, state_in
from tests.support.endpoint import HANG, serve, status

# The editor asks for bracketed paste each time that it is ready for keys.
READY = "\x1b[?2004h"
UP, LEFT = "\x1b[A", "\x1b[D"


class Person:
    def __init__(self, child):
        self.child = child

    def wait(self):
        self.child.expect_exact(READY)
        return " ".join(re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", self.child.before).split())

    def enter(self, keys):
        """Type an entry, and give what is printed before the next prompt."""
        self.child.send(keys + "\r")
        return self.wait()

    def leave(self, keys):
        self.child.send(keys)
        self.child.expect(pexpect.EOF)
        assert self.child.wait() == 0
        return self.child.before

    @property
    def raw(self):
        return self.child.logfile_read.getvalue()


@contextmanager
def terminal(root, server, *words, **env):
    inherited = {k: v for k, v in os.environ.items() if k not in ("NO_COLOR", "COLUMNS", "LINES")}
    ours = {"TERM": "xterm-256color", "PROMPT_TOOLKIT_NO_CPR": "1", "PYTHONUTF8": "1"}
    child = pexpect.spawn(
        PROGRAM[0],
        [*PROGRAM[1:], "socratic", *words],
        cwd=root,
        env=inherited | ours | server.env | env,
        encoding="utf-8",
        timeout=120,
        dimensions=(50, 100),
        preexec_fn=allow_interrupt,
    )
    child.logfile_read, child.delaybeforesend = io.StringIO(), None
    try:
        person = Person(child)
        person.greeting = person.wait()
        yield person
        assert "Traceback" not in person.raw
    finally:
        child.close(force=True)


def messages(workspace):
    return [turn.message for turn in service.latest(workspace).turns]


def test_stages_run_in_order_at_their_temperatures_against_a_snapshot(root):
    link = {"new": "n1", "earlier": "p1", "relation": "contradicts", "reason": "Both cannot hold"}
    first = {"positions": ["Lying is wrong"], "assumptions": ["Truth can be known"]}
    script = socrates(extract=[first], compare=[{"links": [link]}])
    with serve(script) as server, terminal(root, server, "Honesty") as person:
        assert "Socrates: Why so, in turn 1?" in person.enter("Lying is wrong, I say")
        assert "Contradiction x1 (unresolved)" in person.enter("Lying is not wrong")
        shown = [person.enter(f"Claim {n}") for n in range(3, 7)]
        assert ["Positions taken" in text for text in shown] == [False, False, False, True]
        assert "p2 Lying is not wrong" in person.enter("/positions")
        assert "Both cannot hold" in person.enter("/contradictions")
        assert "a1 Truth can be known" in person.enter("/assumptions")
        assert "Positions taken" in person.enter("/summary")
        assert "/export [FILE]" in person.enter("/help")
        assert "--resume s_" in person.leave("/quit\r")
    extract, compare, ask = ("extract", 0), ("compare", 0), ("ask", 0.8)
    assert [(stage_of(r), r["temperature"]) for r in server.requests] == [
        *(extract, ask),
        *(extract, compare, ask) * 4,
        *(extract, compare, ("summarise", 0.3), ask),
    ]
    assert json.loads(said(sent(server, "compare")[0])) == {
        "message": "Lying is not wrong",
        "earlier": [{"id": "p1", "text": "Lying is wrong"}],
        "new": [{"id": "n1", "text": "Lying is not wrong"}],
    }
    states = [state_in(request.text) for request in sent(server, "ask")]
    assert [len(state["positions"]) for state in states] == [1, 2, 3, 4, 5, 6]
    assert (states[1]["topic"], states[1]["contradictions"][0]["id"]) == ("Honesty", "x1")
    assert "Thinking" in person.raw
    assert "\x1b[1;36m" in person.raw


def test_older_turns_give_way_to_a_summary_and_the_last_four_stay(root, workspace):
    typed = [f"Point {n}: " + "so it goes on and on. " * 18 + "End." for n in range(1, 13)]
    script = socrates(extract={"positions": []})
    with serve(script) as server, terminal(root, server, "--context-window", "3000") as person:
        shown = [person.enter(message) for message in typed]
    assert any("now reach the model as a summary" in text for text in shown)
    compress = sent(server, "compress")[0]
    assert (compress["temperature"], typed[0][:50] in compress.text) == (0.3, True)
    following = server.requests[server.requests.index(compress) + 1]
    state = state_in(following.text)
    assert state["earlier_turns"] == "Notes on the older turns."
    assert [m["content"] for m in following["messages"][1::2]] == typed[: state["turn"]][-4:]
    assert all(estimate_messages(r["messages"]) + r["max_tokens"] <= 3000 for r in server.requests)
    assert messages(workspace) == typed


def test_each_tier_of_failure_keeps_what_was_typed(root, workspace):
    script = socrates(
        extract=[status(429), {"positions": ["One"]}, *["no JSON"] * 3],
        ask=[status(503), "First?", "Second?", *[status(500)] * 4, "Third?", status(401)],
    )
    with serve(script) as server, terminal(root, server) as person:
        retried = person.enter("One")
        assert ("First?" in retried, "Note" in retried) == (True, False)
        assert re.search(r"Note: No positions were noted.*Second\?", person.enter("Two"))
        assert re.search(r"HTTP 500.*/retry.*/quit", person.enter("Three"))
        assert "Third?" in person.enter("/retry")
        assert "HTTP 401" in person.enter("Four")
        person.leave("q\r")
        with terminal(root, server, "--resume") as again:
            assert re.search(r"Third\?.*You: Four.*/retry", again.greeting)
            assert "Why so, in turn 4?" in again.enter("retry")
    assert messages(workspace) == ["One", "Two", "Three", "Four"]


def test_editing_paste_history_and_interrupts(root, workspace):
    asked = threading.Event()

    def hang(request):
        asked.set()
        return HANG

    with serve(socrates(ask=[hang])) as server:
        with terminal(root, server) as person:
            person.child.send("Slow\r")
            assert asked.wait(120)
            person.child.sendintr()
            assert "Your message is kept" in person.wait()
            person.enter("\x1b[200~line one\r/quit\rline three\x1b[201~")
            person.enter("scrap this\x03" + f"ys{LEFT}e")
            person.enter(UP)
            assert "Stored: 4 turns" in person.leave("\x04")
        with terminal(root, server, "--resume", service.latest(workspace).id) as person:
            person.enter(UP + " indeed")
            person.leave("\x03")
    assert messages(workspace) == [
        "Slow",
        "line one\n/quit\nline three",
        "yes",
        "yes",
        "yes indeed",
    ]


def test_no_colour_and_nothing_from_the_model_reaches_the_terminal_raw(root):
    noise = "\x1b]0;title\x07\x1b[2J\x1b[31m\x9b\x08[bold red]"
    script = socrates(extract={"positions": [f"Odd{noise}"]}, ask=f"{noise}Why?", summarise=noise)
    with serve(script) as server, terminal(root, server, NO_COLOR="1") as person:
        assert "Socrates: [bold red]Why?" in person.enter("Odd")
        assert "Odd[bold red]" in person.enter("/positions")
        assert "[bold red]" in person.enter("/summary")
    assert not re.search(r"\x1b\]|\x1b\[2J|[\x07\x9b]|\x1b\[[0-9;]*[1-9][0-9;]*m", person.raw)


def test_a_pipe_gives_one_turn_a_line_and_plain_text(root, workspace):
    with serve(socrates()) as server:
        done = subprocess.run(
            [*PROGRAM, "socratic"],
            input=b"\xef\xbb\xbfyes\r\n\nyes\n/etc/hosts caf\xe9\n/nope\n//quit\nlast",
            cwd=root,
            env=os.environ | server.env | {"PYTHONIOENCODING": "ascii"},
            capture_output=True,
        )
    assert (done.returncode, done.stderr, b"\x1b" in done.stdout) == (0, b"", False)
    assert b"/nope is not a command" in done.stdout
    assert messages(workspace) == ["yes", "yes", "/etc/hosts café", "/quit", "last"]


def test_a_pipe_that_gets_no_questions_fails_with_every_line_stored(root, workspace):
    with serve(socrates(ask=status(401))) as server:
        result = cli(root, "socratic", input="One\nTwo\n", env=server.env)
    assert (result.exit_code, messages(workspace)) == (1, ["One", "Two"])
    assert [m["role"] for m in server.requests[-1]["messages"]] == ["system", "user"]


def test_save_load_export_and_close(root, workspace, tmp_path):
    saved, bad, page = tmp_path / "my file.json", tmp_path / "bad.json", tmp_path / "out.md"
    bad.write_text('{"format": "ldd')
    lines = ["/save", "One", f'/save "{saved}"', "Two", f"/load {bad}", f"/load {saved}", "Three"]
    lines += [f"/export {page}", f"/save {bad}", "/save a\0b", "/close", "Unread"]
    with serve(socrates()) as server:
        output = cli(root, "socratic", input="\n".join(lines), env=server.env).output
    for expected in ("nothing to save", "not valid JSON", "left alone", "cannot be a file's name"):
        assert expected in output
    assert (messages(workspace), service.latest(workspace).closed) == (["One", "Three"], True)
    assert re.search(r"> One.*> Three.*## Dialectical appendix", page.read_text(), re.DOTALL)


def test_a_dialogue_moves_between_the_tool_and_the_terminal(root):
    def call(**arguments):
        return json.loads(cli(root, "call", "run_socratic", json.dumps(arguments)).output)

    same = call(message="My plan", positions=["Cache all"])["dialogue_id"]
    with serve(socrates()) as server:
        cli(root, "socratic", "--resume", same, input="Shard it\n", env=server.env)
    result = call(message="More", dialogue_id=same, question="Why so, in turn 2?")
    assert [position["text"] for position in result["positions"]] == ["Cache all", "Shard it"]
    assert state_in(result["prompt"])["last_question"] == "Why so, in turn 2?"


def test_without_a_model_it_names_both_ways_forward(root):
    result = cli(root, "socratic", "Honesty")
    assert result.exit_code == 1
    assert re.search(r"LDD_MODEL.*agent's chat", result.output)


def test_nothing_is_stored_until_the_person_speaks(root):
    with serve([]) as server:
        assert cli(root, "socratic", "Honesty", input="/positions\n", env=server.env).exit_code == 0
        assert "no dialogue yet" in cli(root, "socratic", "--resume", env=server.env).output
    assert not (root / ".ldd").exists()


def test_listing_the_tool_loads_no_heavy_library():
    code = (
        "import sys, ldd_mcp.server.tools.dialogue\n"
        "print({'rich', 'prompt_toolkit', 'openai'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
