"""What closed debates decided, in words that need no knowledge of sides A and B."""

from collections.abc import Iterator
from typing import NamedTuple

from ldd_mcp.debate.record_format import from_record
from ldd_mcp.debate.state import AcceptedRuling, Framing, opponent_of
from ldd_mcp.store import records
from ldd_mcp.store.database import Db
from ldd_mcp.text import one_line


class DebateDecision(NamedTuple):
    debate_id: str
    text: str
    """The question and its ruling on one line."""


def decisions(db: Db) -> Iterator[DebateDecision]:
    """The ruling of every closed debate, newest debate first."""
    for debate in map(from_record, records.scan(db, "debate", newest_first=True)):
        if debate.final_ruling:
            yield DebateDecision(debate.id, _in_words(debate.framing, debate.final_ruling))


def _in_words(framing: Framing, ruling: AcceptedRuling) -> str:
    winner, advised = ruling.winner, framing.human_owned
    chosen = winner and framing.thesis(winner)
    parts = {
        "Question": framing.question,
        "Recommended, for a person to decide" if advised else "Decided": chosen,
        "Instead of" if advised else "Rejected": winner and framing.thesis(opponent_of(winner)),
        "Undecided between": None if winner else f"{framing.side_a} / {framing.side_b}",
        "Crux": ruling.crux,
        "The referee leaned to": ruling.leaning and framing.thesis(ruling.leaning),
        "Recommendation": ruling.recommendation,
        "Grounds": ruling.grounds,
    }
    return " | ".join(f"{name}: {one_line(text)}" for name, text in parts.items() if text)
