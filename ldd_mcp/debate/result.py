"""Where a debate stands, as a tool result. Sized here, so that the server need not cut it.

Who is calling decides what they get: an agent that carries the prompts (`result`), one that only
starts subagents (`relay_result`), or one of those subagents (`player_result`).
"""

from collections.abc import Sequence

from ldd_mcp.debate.moves import Role
from ldd_mcp.debate.prompts import FittedPrompt, handoff, prompt, submission_text
from ldd_mcp.debate.report import report, short_report
from ldd_mcp.debate.state import AcceptedTurn, Debate
from ldd_mcp.text import RESULT_ROOM, Json, compact_json, first_that_fits

#: The characters that the relay of a delegated debate may send and receive in all.
RELAY_BUDGET = 3000

# What the relay spends besides the framing and the handoffs: the opening call's and result's other
# fields, one earlier debate, the closing call, and the indentation that `ldd-mcp call` adds.
_RELAY_OVERHEAD = 560
_LEAST_RELAY_RESULT = 700
# Tried in turn, as (characters a text, claims a side), until the report fits.
_REPORTS = ((None, None), (2000, None), (1000, 20), (500, 12), (250, 6), (100, 2), (50, 0))
_SHORT_REPORTS = ((2000, 3), (600, 2), (300, 1), (300, 0), (200, 0), (150, 0), (100, 0))


def result(debate: Debate, *, earlier: Sequence[Json] = (), with_prompt: bool = True) -> Json:
    """`with_prompt` says that the caller has the next part played, and so needs its prompt."""
    shown = _status(debate) | _points(debate) | {"citations": _citations(debate)}
    if debate.final_ruling:
        return _with_report(debate, shown)
    if not with_prompt:
        advice = f"This debate is still open: call again with debate_id {debate.id} alone."
        return shown | _advice(advice, earlier)
    move = "ruling" if debate.speaker == "referee" else "turn"
    early = move == "turn" and debate.turns and debate.turns[-1].concession
    advice = (
        ("The concession is recorded and must now be tested: give" if early else "Give")
        + " `prompt` unchanged to a fresh top-tier subagent, and send its JSON reply as "
        f"`{move}`, with debate_id."
    )
    return _with_prompt(debate, shown | _advice(advice, earlier))


def relay_result(debate: Debate, *, earlier: Sequence[Json] = ()) -> Json:
    """The handoff for the next subagent, or the decision. Never a prompt or a turn."""
    shown = _status(debate)
    if debate.speaker:
        advice = (
            "Give `handoff` to a fresh subagent. Repeat with the role that it names next. "
            "Once closed, send debate_id alone."
        )
        return (
            shown | {"handoff": handoff(debate.id, debate.speaker)} | _advice(advice, earlier[:1])
        )
    versions = (
        shown | {"report": short_report(debate, limit, claims), "next": _closing_advice(debate)}
        for limit, claims in _SHORT_REPORTS
    )
    room = max(_LEAST_RELAY_RESULT, RELAY_BUDGET - _relay_spent(debate))
    return first_that_fits(versions, lambda version: len(compact_json(version)) <= room)


def player_result(debate: Debate, role: Role, *, moved: bool) -> Json:
    """The prompt if `role` is to speak. Otherwise only who is, for the player to pass on."""
    shown = _status(debate)
    if debate.speaker == role and not moved:
        shown |= _points(debate) | {"next": "Do as `prompt` says."}
        return _with_prompt(debate, shown, submission_text(debate))
    if moved and role != "referee":
        shown["citations"] = _citations(debate)
    reply = _subagent_reply(debate.speaker)
    news = "Your move is stored" if moved else "It is not your turn"
    return shown | {"next": f'{news}. Make no more calls, and reply with only "{reply}".'}


def _subagent_reply(speaker: Role | None) -> str:
    """A subagent's whole reply to the relay."""
    return f"next: {speaker}" if speaker else "closed"


def _status(debate: Debate) -> Json:
    shown: Json = {"debate_id": debate.id, "state": debate.state, "speaker": debate.speaker}
    shown["turns"] = len(debate.turns)
    if ruling := debate.final_ruling:
        shown |= {"outcome": ruling.outcome, "winner": ruling.winner, "leaning": ruling.leaning}
    return {name: value for name, value in shown.items() if value is not None}


def _points(debate: Debate) -> Json:
    refuted = {"refuted": list(debate.refuted)} if debate.refuted else {}
    return {"points": list(debate.points)} | refuted


def _citations(debate: Debate) -> list[Json]:
    """How each quote of the last turn fared. An answer's entry also has its `stance`."""
    if not debate.turns:
        return []
    turn = debate.turns[-1]
    entries = [{"point": claim.id} for claim in turn.claims]
    entries += [{"point": a.point, "stance": a.stance} for a in turn.answers if a.citation]
    return [
        entry | {"status": citation.status} | ({"run": citation.run.id} if citation.run else {})
        for entry, citation in zip(entries, turn.citations, strict=True)
    ]


def _advice(advice: str, earlier: Sequence[Json]) -> Json:
    if not earlier:
        return {"next": advice}
    return {
        "earlier": list(earlier),
        "next": f"Debate {earlier[0]['debate_id']} took up the same question, so send that "
        f"debate_id alone to see if it serves; if not, {advice[0].lower()}{advice[1:]}",
    }


def _closing_advice(debate: Debate) -> str:
    action = "Give the user this report"
    if debate.framing.human_owned:
        action += " as a recommendation, and let them decide"
    return f"{action}; `ldd-mcp show {debate.id}` prints the decision record."


def _with_prompt(debate: Debate, shown: Json, reply: str | None = None) -> Json:
    def including(fitted: FittedPrompt) -> Json:
        return shown | {"prompt": fitted.text} | ({"cut": list(fitted.cut)} if fitted.cut else {})

    return including(prompt(debate, lambda fitted: _fits(including(fitted)), reply))


def _with_report(debate: Debate, shown: Json) -> Json:
    whole = report(debate)

    def version(limit: int | None, claims: int | None) -> Json:
        text = whole if limit is None else report(debate, limit=limit, claims=claims)
        note = f"report: shortened to {limit} characters a text; `ldd-mcp show` prints it whole"
        cut = {} if text == whole else {"cut": [note]}
        return shown | {"report": text} | cut | {"next": _closing_advice(debate)}

    return first_that_fits((version(*sizes) for sizes in _REPORTS), _fits)


def _relay_spent(debate: Debate) -> int:
    """An upper estimate of what the relay has sent and received before the decision."""
    framing = debate.framing
    texts = [framing.question, framing.side_a, framing.side_b, framing.context]
    roles: list[Role] = [m.side if isinstance(m, AcceptedTurn) else "referee" for m in debate.moves]
    dispatches = sum(len(handoff(debate.id, role)) + len(_subagent_reply(role)) for role in roles)
    return _RELAY_OVERHEAD + len(compact_json(texts)) + dispatches


def _fits(shown: Json) -> bool:
    return len(compact_json(shown)) <= RESULT_ROOM
