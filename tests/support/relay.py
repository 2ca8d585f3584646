"""Counts what an agent sends and receives for a scripted debate or dialogue.

A call costs its arguments as compact JSON and its result's text. A subagent costs what it is told
and what it replies. `call` is an async function from (tool, arguments) to the result's text.
"""

import json
import re
import shlex

import anyio

from ldd_mcp.text import compact_json
from tests.support.client import cli

FRAMING = {
    "question": "Should the background job queue stay in SQLite, or move to Redis?",
    "side_a": "Keep the queue in SQLite, next to the data that the jobs change",
    "side_b": "Move the queue to Redis before the launch adds more writers",
    "context": "Two engineers, one server, about 40 jobs a second at peak. See notes.md.",
}
RULING = {
    "outcome": "crux",
    "grounds": "Side B showed that eight writers lose jobs under SQLite, and side A showed that a "
    "single writer needs no second service. Neither could establish how many writers the launch "
    "will bring, and each case holds on its own assumption.",
    "crux": "Whether more than one process will ever write to the queue, since only then does the "
    "measured loss of jobs apply.",
    "recommendation": "Stay on SQLite behind one writer process, and move to Redis if a second "
    "server is ordered.",
}
PROSE = (
    "The load test bears on this directly, because it ran the real worker against the real schema, "
    "and its result does not depend on how the benchmark machine was configured that day."
)
#: (question, message, positions, assumptions) for six turns.
DIALOGUE = [
    (
        None,
        "I want to cache every page of the storefront for an hour. The database is too slow.",
        ["Every storefront page should be cached for an hour", "The database is too slow"],
        ["Pages rarely change within an hour"],
    ),
    (
        "What does a customer see in the minute after a price changes?",
        "The old price, I suppose. But checkout must never show an old price.",
        [{"text": "Checkout must never show an old price", "contradicts": ["p1"]}],
        ["Prices change while customers are shopping"],
    ),
    (
        "You want every page cached, and checkout always fresh. Which gives way?",
        "Fair. Only the catalogue pages get cached, then.",
        [{"text": "Only catalogue pages should be cached for an hour", "refines": "p1"}],
        [],
    ),
    (
        "What happens when the catalogue says 20 and checkout says 25?",
        "We would honour the lower price. It will be rare enough not to matter.",
        ["We will honour the lower of two prices"],
        ["Price rises are rare"],
    ),
    (
        "How do you know that it is rare?",
        "Marketing changes prices about twice a week, mostly at night.",
        ["Prices change about twice a week, mostly at night"],
        ["Few customers shop at night"],
    ),
    (
        "Which query did you measure, when you found the database too slow?",
        "None, really. The product list felt slow in the demo.",
        ["The product list felt slow in the demo"],
        ["The demo was like production"],
    ),
]


def by_tool(agent):
    async def call(tool, arguments):
        result = await agent.client.call_tool(tool, arguments)
        assert not result.is_error, result.content[0].text
        return result.content[0].text

    return call


def by_shell(root):
    async def call(tool, arguments):
        def run():
            return cli(root, "call", tool, "-", input=json.dumps(arguments))

        done = await anyio.to_thread.run_sync(run)
        assert done.exit_code == 0, done.stderr
        return done.stdout

    return call


class Relay:
    """The agent whose characters are counted."""

    def __init__(self, call):
        self._call, self.characters = call, 0

    async def call(self, tool, **arguments):
        text = await self._call(tool, arguments)
        self.characters += len(compact_json(arguments)) + len(text)
        return json.loads(text)

    def dispatched(self, message, reply):
        self.characters += len(message) + len(reply)


def scripted_move(shown, turns, *, stubborn=False):
    """The move for a result that holds a prompt. A crux comes at turn `turns`, or with `stubborn`
    at every turn, which the referee sends back until then."""
    number = shown["turns"] + 1
    if shown["speaker"] == "referee":
        early = {"outcome": "continue", "grounds": PROSE}
        return {"ruling": RULING if number > turns else early}
    cited = {"source": "notes.md:3", "quote": "Eight writers lost 3 jobs"}
    turn = {"claims": [{"text": f"Finding {number}{n}. {PROSE}", **cited} for n in range(3)]}
    if number > 1:
        answers = [{"point": p, "stance": "refute", "text": PROSE} for p in shown["points"]]
        turn |= {"steelman": PROSE, "answers": answers}
    return {"turn": turn | ({"crux": RULING["crux"]} if stubborn or number == turns else {})}


async def subagent(call, handoff, turns, **script):
    """Plays one part knowing only its handoff, and returns its reply."""
    *_, tool, arguments = shlex.split(handoff[handoff.index("ldd-mcp call ") :])
    arguments = json.loads(arguments)
    shown = json.loads(await call(tool, arguments))
    stored = json.loads(await call(tool, arguments | scripted_move(shown, turns, **script)))
    assert "prompt" not in stored
    return re.search(r'reply with only "(.+)"', stored["next"])[1]


async def delegated_debate(call, turns, **script):
    """The skill's way. Returns the relay's characters and its last result."""
    relay = Relay(call)
    opened = await relay.call("run_dialectic", mode="delegated", **FRAMING)
    reply = f"next: {opened['speaker']}"
    while reply != "closed":
        handoff = opened["handoff"].replace('"A"', json.dumps(reply.removeprefix("next: ")))
        reply = await subagent(call, handoff, turns, **script)
        relay.dispatched(handoff, reply)
    closed = await relay.call("run_dialectic", debate_id=opened["debate_id"])
    return relay.characters, closed


async def refereed_debate(call, turns, **script):
    """The relay carries each prompt and each move."""
    relay = Relay(call)
    shown = await relay.call("run_dialectic", **FRAMING)
    while shown["state"] == "open":
        move = scripted_move(shown, turns, **script)
        relay.dispatched(shown["prompt"], compact_json(*move.values()))
        shown = await relay.call("run_dialectic", debate_id=shown["debate_id"], **move)
    return relay.characters, shown


async def dialogue(call, **options):
    """Six refereed turns. Returns the caller's characters and its results."""
    relay, results = Relay(call), []
    for question, message, positions, assumptions in DIALOGUE:
        stated = [{"text": each} if isinstance(each, str) else each for each in positions]
        move = {"message": message, "positions": stated, "assumptions": assumptions}
        if results:
            move |= {"question": question, "dialogue_id": results[0]["dialogue_id"]}
        results.append(await relay.call("run_socratic", **move, **options))
    return relay.characters, results
