"""What closed debates decided, in words that need no knowledge of sides A and B."""

from collections.abc import Iterator
from dataclasses import dataclass

from ldd_mcp.debate.record_format import from_record
from ldd_mcp.debate.state import AcceptedRuling, Framing, opponent_of
from ldd_mcp.store import records
from ldd_mcp.store.database import Db
from ldd_mcp.text import one_line


@dataclass(frozen=True)
class DebateDecision:
    debate_id: str
    closed_at: str
    framing: Framing
    ruling: AcceptedRuling

    @property
    def chosen(self) -> str | None:
        """The winning position. None if the debate ended in a crux."""
        return self.ruling.winner and self.framing.thesis(self.ruling.winner)

    @property
    def rejected(self) -> str | None:
        return self.ruling.winner and self.framing.thesis(opponent_of(self.ruling.winner))

    @property
    def settled(self) -> bool:
        """False if it ended in a crux, or if the decision is a person's to make."""
        return self.ruling.winner is not None and not self.framing.human_owned

    @property
    def text(self) -> str:
        """The question and its ruling on one line."""
        framing, ruling = self.framing, self.ruling
        parts = {
            "Question": framing.question,
            "Decided" if self.settled else "Recommended, for a person to decide": self.chosen,
            "Rejected" if self.settled else "Instead of": self.rejected,
            "Undecided between": None if self.chosen else f"{framing.side_a} / {framing.side_b}",
            "Crux": ruling.crux,
            "The referee leaned to": ruling.leaning and framing.thesis(ruling.leaning),
            "Recommendation": ruling.recommendation,
            "Grounds": ruling.grounds,
        }
        return " | ".join(f"{name}: {one_line(text)}" for name, text in parts.items() if text)


def decisions(db: Db) -> Iterator[DebateDecision]:
    """The ruling of every closed debate, newest debate first."""
    for record in records.scan(db, "debate", newest_first=True):
        debate = from_record(record)
        if debate.final_ruling:
            yield DebateDecision(debate.id, record.updated_at, debate.framing, debate.final_ruling)
