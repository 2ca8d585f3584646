"""Where a debate stands, as a tool result. Sized here, so that nothing cuts it blindly."""

from collections.abc import Sequence

from ldd_mcp.debate.prompts import Prompt, prompt
from ldd_mcp.debate.report import report
from ldd_mcp.debate.state import Debate
from ldd_mcp.text import RESULT_ROOM, Json, compact_json

# Tried in turn, as (characters a text, claims a side), until the report fits.
_REPORTS = ((None, None), (2000, None), (1000, 20), (500, 12), (250, 6), (100, 2), (50, 0))


def result(debate: Debate, *, earlier: Sequence[Json] = (), hand_over: bool = True) -> Json:
    """`hand_over` says that the caller plays the next part, and so needs its prompt."""
    claims = debate.turns[-1].claims if debate.turns else ()
    answer: Json = {"debate_id": debate.id, "state": debate.state}
    if debate.speaker:
        answer["speaker"] = debate.speaker
    answer |= {
        "turns": len(debate.turns),
        "points": list(debate.points),
        "citations": [{"point": claim.id, "status": claim.citation.status} for claim in claims],
    }
    if earlier:
        answer["earlier"] = list(earlier)
    advice = _advice(debate, hand_over)
    if earlier:
        advice = (
            f"Debate {earlier[0]['debate_id']} took up the same question, so send that debate_id "
            f"alone to see if it serves; if not, {advice[0].lower()}{advice[1:]}"
        )
    if debate.verdict:
        answer |= debate.verdict.model_dump(include={"outcome", "winner"}, exclude_none=True)
        return _with_report(debate, answer, advice)
    if not hand_over:
        return answer | {"next": advice}

    def holding(written: Prompt) -> Json:
        cut = {"cut": list(written.cut)} if written.cut else {}
        return answer | {"prompt": written.text} | cut | {"next": advice}

    return holding(prompt(debate, lambda written: _fits(holding(written))))


def _with_report(debate: Debate, answer: Json, advice: str) -> Json:
    whole = report(debate)
    for limit, claims in _REPORTS:
        text = report(debate, limit=limit, claims=claims)
        cut = [f"report: shortened to {limit} characters a text; `ldd-mcp show` prints it whole"]
        full = answer | {"report": text} | ({} if text == whole else {"cut": cut})
        full["next"] = advice
        if _fits(full):
            break
    return full


def _fits(answer: Json) -> bool:
    return len(compact_json(answer)) <= RESULT_ROOM


def _advice(debate: Debate, hand_over: bool) -> str:
    if debate.verdict:
        action = (
            "Give the user this report as a recommendation, and let them decide"
            if debate.framing.human_owned
            else "Give the user this report"
        )
        return f"{action}; `ldd-mcp show {debate.id}` prints the decision record."
    if not hand_over:
        return f"This debate is still open: call again with debate_id {debate.id} alone."
    move = "ruling" if debate.speaker == "referee" else "turn"
    early = move == "turn" and debate.turns and debate.turns[-1].concession
    return (
        ("The concession is recorded and must now be tested: give" if early else "Give")
        + " `prompt` unchanged to a fresh top-tier subagent, and send its JSON reply as "
        f"`{move}`, with debate_id."
    )
