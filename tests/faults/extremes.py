"""Calls at each stated limit, filled with the text that costs our patterns the most."""

import math
import random
import resource

from ldd_mcp.text import MAX_TEXT
from tests.faults.wire import DOUBT, OPENING, Wire
from tests.support.debate import FRAMING

MEMORY = 1500 * 2**20
# Each is repeated to the length of a text: a start of something that never ends.
_UNITS = (
    *("a", "aA", "A", "1", "1,", "1.", "a.", "a/", "a-", "a_", "a ", "n't ", "not ", "=", "<", "("),
    *("\x1b]", "\x1b[", "\x1bP", "\x01", '"', "'", "`", "\\", "?", ". ", "語", "\ufdfa", "\u0301"),
    *("\u0323\u0301", "sk-", "eyJ", "eyJaaaaaaaa.", "://", "://a:", "bearer ", "token=", "ghp_"),
    *("-----BEGIN PRIVATE KEY-----", "github_pat_", "Error", "Error: ", "0x", " ", "\n"),
)
NASTY = [f"x {(unit * MAX_TEXT)[: MAX_TEXT - 4]} x" for unit in _UNITS] + [
    start + filler * (MAX_TEXT - 40) + "x"
    for start in ("-----BEGIN PRIVATE KEY-----", "bearer", "authorization:", "token=")
    for filler in " a"
]


def words(seed):
    """A text of full length in which no word comes twice, here or under another seed."""
    chance = random.Random(seed)
    letters = "".join(chance.choices("bcdfghjklmnpqrtvwxz", k=MAX_TEXT))
    return " ".join(letters[at : at + 6] for at in range(0, MAX_TEXT, 6))[:MAX_TEXT]


class Capped(Wire):
    """A server that the system ends if one call takes too much processor time or memory."""

    def __init__(self, root, seconds):
        # Each of glibc's arenas reserves address space that it never uses.
        super().__init__(root, env={"MALLOC_ARENA_MAX": "2"})
        self.seconds, self.costs = seconds, []
        self.limit(resource.RLIMIT_AS, MEMORY)
        self.limit(resource.RLIMIT_CORE, 0)

    def attempt(self, tool, /, **arguments):
        before = self.cpu_seconds()
        self.limit(resource.RLIMIT_CPU, math.ceil(before + self.seconds))
        outcome = super().attempt(tool, **arguments)
        self.costs.append((self.cpu_seconds() - before, tool))
        return outcome


def everywhere(server, text):
    """One text in every place where a text is searched, compared or masked."""
    chain = {"chain_id": server.open_chain(task=text, thesis=text, files=[text])}
    doubts = [DOUBT, DOUBT | {"text": text, "status": "refuted", "evidence": text}]
    server.call("log_step", **chain, thesis=text, prior=0.9, antitheses=doubts, next_thesis=text)
    server.attempt("log_outcome", **chain, answer=text, ground_truth="1", lesson=text)
    server.attempt("prime_antithesis", **OPENING | {"thesis": text, "task_type": text})
    debate = server.call("run_dialectic", **FRAMING | {"question": text})["debate_id"]
    claims = [{"text": text, "source": text, "quote": text}]
    server.call("run_dialectic", debate_id=debate, turn={"claims": claims})
    said = {"message": text, "positions": [{"text": text}], "assumptions": [text]}
    dialogue = server.call("run_socratic", **said)["dialogue_id"]
    server.attempt("run_socratic", **said, dialogue_id=dialogue, question=text)


def heavy_chain(server, steps):
    chain = {"chain_id": server.open_chain()}
    for n in range(steps):
        doubts = [DOUBT | {"text": words(f"{n} {k}"), "impact": 0.01} for k in range(20)]
        files = [f"src/{n}/{k}.py" for k in range(100)]
        server.call("log_step", **chain, thesis=words(n), prior=0.9, antitheses=doubts, files=files)
    server.call("cot_health", **chain)
    server.call("log_outcome", **chain, answer="1", ground_truth="2", lesson=words("lesson"))
    server.open_chain(thesis=words(steps - 1))


def heavy_debate(server, turns):
    now = server.call("run_dialectic", **FRAMING, context=words("context"))
    for n in range(turns):
        answers = [{"point": p, "stance": "refute", "text": words(p)} for p in now["points"]]
        claims = [{"text": words(f"{n} {k}")} for k in range(50)]
        turn = {"steelman": words(n), "answers": answers, "claims": claims}
        now = server.call("run_dialectic", debate_id=now["debate_id"], turn=turn)


def heavy_dialogue(server, turns):
    dialogue = None
    for n in range(turns):
        positions = [{"text": words(f"{n} {k}")} for k in range(200)]
        now = server.call(
            "run_socratic", dialogue_id=dialogue, message=words(n), positions=positions
        )
        dialogue = now["dialogue_id"]
