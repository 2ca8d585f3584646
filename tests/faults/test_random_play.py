"""Random moves, legal or not, through all three protocols and a real client."""

import json
import tempfile
from contextlib import ExitStack

from anyio.from_thread import start_blocking_portal
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from ldd_mcp.project import find_project
from ldd_mcp.workspace import Workspace
from tests.support.chains import contents
from tests.support.client import connect
from tests.support.debate import CRUX, FRAMING, RULING, furnish, reply

SENTENCES = ["The cache key has the tenant", "Cron runs in UTC", "Retries are not idempotent"]
texts = st.one_of(
    st.sampled_from([*SENTENCES, '"; DROP TABLE x; --']),
    st.text(min_size=1),
    st.sampled_from([1, 1, 3000]).map(lambda n: "\x01語 " * n),
)
odds = st.sampled_from([0.9, 0.95, 0.6, 0.1, "0.8", 1, 0])
junk = st.sampled_from([None, "", True, -1, 1e300, "nan", [], {}, [[]], "c_0", "\x00", {"a": 1}])
# Mostly a move goes as it is. Otherwise one of its arguments is spoiled.
spoilers = st.integers(0, 4).flatmap(
    lambda n: st.tuples(st.integers(0, 9), junk) if n == 4 else st.none()
)
doubts = st.fixed_dictionaries(
    {"text": texts, "probability": st.sampled_from([0.1, 0.3, 1]), "impact": st.just(0.5)},
    optional={"status": st.sampled_from(["refuted", "confirmed"])},
).map(lambda doubt: doubt | {"evidence": "Ran it."})
steps = st.fixed_dictionaries(
    {"thesis": texts, "prior": odds, "antitheses": st.lists(doubts, min_size=1, max_size=3)},
    optional={"synthesis": texts, "backtrack_to": st.integers(0, 2), "next_thesis": texts},
)
outcomes = st.builds(
    lambda source, rest: source | rest,
    st.sampled_from(
        [
            {"answer": "1", "ground_truth": "2"},
            {"answer": "1", "ground_truth": "1.0"},
            {"correct": False, "evidence": "It broke."},
            {"correct": True, "evidence": "It held.", "amend": True},
            {"junit_xml": '<testsuite><testcase name="t"><failure/></testcase></testsuite>'},
            {},
        ]
    ),
    st.fixed_dictionaries({}, optional={"lesson": texts, "failed_step": st.integers(0, 2)}),
)
refs = st.sampled_from(["p1", "p2", "p3", "a1"])
positions = st.fixed_dictionaries(
    {"text": texts}, optional={"refines": refs, "contradicts": st.lists(refs, max_size=1)}
)
sayings = st.fixed_dictionaries(
    {"message": texts},
    optional={"positions": st.lists(positions, max_size=2), "question": texts, "summary": texts},
)
rulings = st.sampled_from([CRUX, RULING, {"outcome": "continue", "grounds": "More is needed."}])
endings = st.sampled_from([{}, {}, {"crux": "Whether loss matters."}, {"concession": "B1 did it."}])


class Play(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.stack = stack = ExitStack()
        project = find_project(stack.enter_context(tempfile.TemporaryDirectory()))
        furnish(project.root)
        self.workspace = stack.enter_context(Workspace(project))
        self.portal = stack.enter_context(start_blocking_portal())
        agent = self.portal.wrap_async_context_manager(connect(self.workspace))
        self.client = stack.enter_context(agent).client
        self.open = set()

    def teardown(self):
        self.stack.close()

    def send(self, tool, arguments):
        result = self.portal.call(self.client.call_tool, tool, arguments)
        text = result.content[0].text
        assert len(text) < 12_000
        assert "a fault of its own" not in text
        if result.is_error:
            return None
        assert json.loads(text) == result.structured_content
        assert result.structured_content["next"]
        return result.structured_content

    def move(self, tool, arguments, spoiler=None):
        if spoiler:
            arguments = arguments | {list(arguments)[spoiler[0] % len(arguments)]: spoiler[1]}
        before = contents(self.workspace)
        result = self.send(tool, arguments)
        after = contents(self.workspace)
        if result is None or tool in ("cot_health", "quant_synthesis"):
            assert after == before
        elif any(value for name, value in arguments.items() if name.endswith("_id")):
            assert self.send(tool, arguments) == result
            assert contents(self.workspace) == after
        return result

    def note(self, record_id, state):
        (self.open.add if state == "open" else self.open.discard)(record_id)

    @initialize()
    def begin(self):
        self.open_chain(SENTENCES[0])
        self.open_debate()
        self.dialogue = self.move("run_socratic", {"message": "Hi", "positions": SENTENCES})
        self.note(self.dialogue["dialogue_id"], "open")

    @precondition(lambda self: self.chain["chain_id"] not in self.open)
    @rule(thesis=texts)
    def open_chain(self, thesis):
        opening = {"task": "Mend it", "task_type": "code", "thesis": thesis}
        if result := self.move("prime_antithesis", opening):
            self.chain, self.backtracks, self.length = {"chain_id": result["chain_id"]}, 3, 0
            self.note(result["chain_id"], "open")

    @rule(thesis=texts, spoiler=spoilers)
    def prime(self, thesis, spoiler):
        if result := self.move("prime_antithesis", self.chain | {"thesis": thesis}, spoiler):
            kinds = [primer["kind"] for primer in result["primers"]]
            assert len(kinds) <= 5
            assert kinds.count("lesson") <= 3

    @rule(moves=st.lists(steps, min_size=1, max_size=3), spoiler=spoilers)
    def step(self, moves, spoiler):
        for move in moves:
            if result := self.move("log_step", self.chain | move, spoiler):
                assert self.chain["chain_id"] in self.open or result["state"] == "partial"
                assert 0 <= result["backtracks_left"] <= self.backtracks
                assert 1 <= result["step"] <= self.length + 1
                assert (result["decision"] == "reject") == (result["raw"] < 0.4)
                assert (result["decision"] == "commit") == (
                    result["raw"] >= 0.4 and result["predicted"] >= 0.7
                )
                self.backtracks, self.length = result["backtracks_left"], result["step"]
                self.note(self.chain["chain_id"], result["state"])

    @rule(outcome=outcomes, spoiler=spoilers)
    def close_chain(self, outcome, spoiler):
        if result := self.move("log_outcome", self.chain | outcome, spoiler):
            assert result["state"] != "open"
            self.note(self.chain["chain_id"], result["state"])

    @precondition(lambda self: self.debate["state"] == "closed")
    @rule()
    def open_debate(self):
        self.debate = self.move("run_dialectic", FRAMING | {"max_turns": 6})
        self.note(self.debate["debate_id"], "open")

    def argue(self, move, spoiler):
        arguments = {"debate_id": self.debate["debate_id"]} | move
        if result := self.move("run_dialectic", arguments, spoiler):
            assert self.debate["turns"] <= result["turns"] <= 6
            assert result["turns"] >= 5 or result["speaker"] == "AB"[result["turns"] % 2]
            self.debate = result
            self.note(result["debate_id"], result["state"])

    @rule(claims=st.lists(texts, min_size=1, max_size=5), ending=endings, spoiler=spoilers)
    def turns(self, claims, ending, spoiler):
        for text in claims:
            claim = {"text": text, "source": text if len(text) % 2 else "notes.md", "quote": text}
            self.argue({"turn": reply(self.debate["points"], claim, **ending)}, spoiler)

    @rule(ruling=rulings, spoiler=spoilers)
    def rule_on_it(self, ruling, spoiler):
        self.argue({"ruling": ruling}, spoiler)

    @rule(saying=sayings, spoiler=spoilers)
    def say(self, saying, spoiler):
        before = self.dialogue
        arguments = {"dialogue_id": before["dialogue_id"]} | saying
        if result := self.move("run_socratic", arguments, spoiler):
            if result["dialogue_id"] == before["dialogue_id"]:
                assert result["turn"] - before["turn"] in (0, 1)
            assert result["summary_due"] == (result["turn"] % 6 == 0)
            self.dialogue = result
            self.note(result["dialogue_id"], result["state"])

    @rule(prior=odds, antitheses=st.lists(doubts, max_size=2))
    def look(self, prior, antitheses):
        self.move("quant_synthesis", self.chain | {"prior": prior, "antitheses": antitheses})
        listed = {item["id"] for item in self.move("cot_health", self.chain)["open"]}
        assert listed == self.open


TestPlay = Play.TestCase
TestPlay.settings = settings(max_examples=12, stateful_step_count=25)
