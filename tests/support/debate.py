"""A small project and a whole debate about it, for any player to replay."""

FRAMING = {
    "question": "Should the queue live in SQLite or in Redis?",
    "side_a": "Keep it in SQLite",
    "side_b": "Move it to Redis",
}
NOTES = "# Load test\n\nEight writers lost 3 jobs\n  in 1,000 under SQLite.\nNo server is needed.\n"


def claim(text, source=None, quote=None):
    fields = {"text": text, "source": source, "quote": quote}
    return {name: value for name, value in fields.items() if value is not None}


def reply(points, *claims, stance="refute", **more):
    answers = [{"point": p, "stance": stance, "text": f"My view of {p}."} for p in points]
    claims = [claim(c) if isinstance(c, str) else c for c in claims]
    return {"steelman": "They have a case.", "answers": answers, "claims": claims, **more}


TURNS = [
    {
        "claims": [
            claim("Nothing has to be installed.", "notes.md:5", "No server is needed."),
            claim("Backups are one file copy.", "https://example.invalid/backup", "copy the file"),
        ]
    },
    reply(
        ["A1", "A2"], claim("Concurrent writers drop jobs.", "notes.md:1", "lost 3 jobs in 1,000")
    ),
    reply(["B1"], claim("Retries would hide the loss.", "notes.md", "retries fixed it")),
    reply(["A3"], "A retry cannot resend what was acknowledged."),
    reply(["B2"], stance="concede", concession="B1 settles it: we cannot afford dropped jobs."),
]
RULING = {"outcome": "convinced", "winner": "B", "grounds": "B1 is verified and was not rebutted."}
CRUX = {
    "outcome": "crux",
    "grounds": "Both cases hold.",
    "crux": "Whether a lost job matters.",
    "recommendation": "Ask the billing team.",
}


def furnish(root):
    (root / "notes.md").write_text(NOTES)


async def argue(agent, turns, **framing):
    """Open a debate and send these turns. Returns the last result."""
    result = await agent.call("run_dialectic", **FRAMING | framing)
    for turn in turns:
        result = await agent.call("run_dialectic", debate_id=result["debate_id"], turn=turn)
    return result


def player(moves=(*TURNS, RULING), research=None):
    """A script for `endpoint.serve` that makes these moves, and by default looks nothing up."""
    left = list(moves)

    def script(request):
        if "Do not write your turn yet" in request.text:
            return research(request) if research else {"search": [], "read": []}
        return left.pop(0)

    return script
