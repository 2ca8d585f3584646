"""A scripted interlocutor, and long dialogues to resume."""

import json

from ldd_mcp.dialogue import service
from ldd_mcp.dialogue.moves import DialogueMove
from ldd_mcp.dialogue.prompts import stage
from ldd_mcp.dialogue.rules import judge_move
from ldd_mcp.dialogue.state import evolve
from ldd_mcp.model.tokens import estimate_messages
from tests.support.endpoint import completion

STAGES = ("extract", "compare", "summarise", "compress", "ask")


def stage_of(request):
    system = request["messages"][0]["content"]
    return next(name for name in STAGES if system.startswith(stage(name, state="")[:40]))


def sent(server, name):
    return [request for request in server.requests if stage_of(request) == name]


def state_in(prompt):
    return json.loads(next(line for line in prompt.splitlines() if line.startswith('{"turn"')))


def said(request):
    return request["messages"][-1]["content"]


def socrates(**overrides):
    """A script that takes each message as a position. An override is a stage's reply, a
    function of its request, or a list of replies to give before the usual one."""
    usual = {
        "extract": lambda request: {"positions": [said(request)[:200]]},
        "compare": lambda request: {"links": []},
        "summarise": lambda request: "Positions taken: several.",
        "compress": lambda request: "Notes on the older turns.",
        "ask": lambda request: f"Why so, in turn {state_in(request.text)['turn']}?",
    }

    def script(request):
        name = stage_of(request)
        reply = overrides.get(name, usual[name])
        if isinstance(reply, list):
            reply = reply.pop(0) if reply else usual[name]
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, str | dict):
            return completion(reply, usage=(estimate_messages(request["messages"]), 20))
        return reply

    return script


def long_dialogue(workspace, turns):
    """Each turn adds a position and an assumption, and every tenth a contradiction."""
    first = {"message": "Opening", "positions": ["Zebras are the root of the matter"]}
    dialogue = service.say(workspace, DialogueMove.parse(first))

    def judge(now):
        events = []
        for n in range(2, turns + 1):
            position = {"text": f"Service {n} must answer within {n} milliseconds under load"}
            move = {
                "message": f"Message {n}. " + "I have thought about this at length. " * 4,
                "question": f"What follows from turn {n - 1}?",
                "positions": [position | ({"contradicts": [f"p{n - 1}"]} if n % 10 == 0 else {})],
                "assumptions": [f"Load on service {n} can be foreseen"],
            }
            for event in judge_move(now, DialogueMove.parse(move), every=6):
                now = evolve(now, event)
                events.append(event)
        return events

    return service.amend(workspace, dialogue.id, judge)
