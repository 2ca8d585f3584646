"""A scripted model that plays a chain's roles."""

import json

from tests.support.client import cli

TASK = "What is 6 times 7, plus 8931?"
TRUTH = "8973"
#: A thesis that resembles an entry of the catalog, and so brings a primer to rate.
PRIMED = "Counting the posts and gaps, inclusive, gives 42"


def proposal(thesis, answer=None, prior=0.9):
    return {"thesis": thesis, "step_type": "arithmetic", "answer": answer, "prior": prior}


def attack(probability=0.1, text="The product may have been misremembered"):
    return {"antitheses": [{"text": text, "probability": probability, "impact": 1}]}


def ratings(request, probability=0):
    names = request["response_format"]["json_schema"]["schema"]["required"]
    return {name: {"text": "Checked", "probability": probability, "impact": 1} for name in names}


def roles(**replies):
    """A script from each shape's name to a list of replies in turn, a function, or one reply."""
    replies = {"Attack": attack(), "Ratings": ratings, **replies}

    def script(request):
        reply = replies[request.shape]
        if isinstance(reply, list):
            return reply.pop(0)
        return reply(request) if callable(reply) else reply

    return script


def run(root, server, *flags, task=TASK, truth=TRUTH):
    words = ["--task", task, "--task-type", "math", "--ground-truth", truth, *flags]
    return cli(root, "cot", "run", *words, env=server.env)


def result_of(root, server, *flags, exit_code=0, **given):
    ran = run(root, server, "--json", *flags, **given)
    assert ran.exit_code == exit_code, ran.output
    return json.loads(ran.stdout)


def health(root, **arguments):
    return json.loads(cli(root, "call", "cot_health", json.dumps(arguments)).stdout)


def asked(server, shape):
    return [request for request in server.requests if request.shape == shape]


def configure(root, text):
    (root / ".ldd").mkdir(exist_ok=True)
    (root / ".ldd" / "config.toml").write_text(text)
