"""How often lessons were told and heeded, what that cost, and what refusals came to."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

from ldd_mcp.lessons.deliveries import counting, interruptions
from ldd_mcp.lessons.deliveries.attention import Attention, needing_attention
from ldd_mcp.lessons.deliveries.counting import DISMISSED, KEPT, MENDED, UNKNOWN, UPHELD, Catch
from ldd_mcp.lessons.deliveries.interruptions import HELPED, IN_VAIN, SENT_BACK
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.quoting import inline, quote
from ldd_mcp.store.database import Db
from ldd_mcp.store.store import Store
from ldd_mcp.text import Json, pluralize

HEEDED_MEANS = (
    "Heeded means that the flagged line was then mended, or no such command sent again that turn; "
    "it is no proof that the lesson was the cause."
)
#: The cost of a conversation is the median of this many, the latest.
_CONVERSATIONS = 100
_REFUSALS = {"commit": "Commits", "push": "Pushes", "stop": "Stops"}
_LATEST = 20
_OUTCOME_WORDS = {MENDED: "heeded", KEPT: "not heeded", UNKNOWN: "not known"}


@dataclass(frozen=True)
class LessonCounts:
    routes: Counter[str] = field(default_factory=Counter)
    """Times told, by route."""
    outcomes: Counter[str] = field(default_factory=Counter)
    """What became of its breaches, and of its findings in judged reviews."""
    characters: int = 0
    """Its share of the texts that told it."""
    last_told: str = ""

    @property
    def told(self) -> int:
        return self.routes.total()

    @property
    def flagged(self) -> int:
        """Breaches at a line or a command. Only these can be seen to be heeded."""
        return self.mended + self.kept + self.unknown

    @property
    def upheld(self) -> int:
        return self.outcomes[UPHELD]

    @property
    def dismissed(self) -> int:
        return self.outcomes[DISMISSED]

    @property
    def mended(self) -> int:
        return self.outcomes[MENDED]

    @property
    def kept(self) -> int:
        return self.outcomes[KEPT]

    @property
    def unknown(self) -> int:
        return self.outcomes[UNKNOWN]


@dataclass(frozen=True)
class Summary:
    lessons: dict[str, LessonCounts]
    """Empty where only the sums were asked for."""
    routes: dict[str, int]
    """How often lessons were told, by route, the commonest first."""
    outcomes: Counter[str]
    characters_by_route: dict[str, int]
    conversations: list[int]
    """What the hooks of each of the latest conversations cost."""
    interrupted: dict[str, Counter[str]]
    since: str
    latest: list[Catch]
    """Newest first."""
    needs_attention: list[Attention]

    @property
    def told(self) -> int:
        return sum(self.routes.values())

    @property
    def flagged(self) -> int:
        return self.heeded + self.not_heeded + self.outcomes[UNKNOWN]

    @property
    def heeded(self) -> int:
        return self.outcomes[MENDED]

    @property
    def not_heeded(self) -> int:
        return self.outcomes[KEPT]

    @property
    def characters(self) -> int:
        return sum(self.characters_by_route.values())

    @property
    def characters_a_conversation(self) -> int | None:
        return round(median(self.conversations)) if self.conversations else None

    @property
    def refusals(self) -> dict[str, Json]:
        """For commits, pushes and stops: how many were refused, and how those then went ahead."""
        return {
            kind: {"refused": each.total(), "checked": each[HELPED], "unchecked": each[IN_VAIN]}
            for kind, each in self.interrupted.items()
            if kind in _REFUSALS
        }

    @property
    def sent_back(self) -> Json:
        turns = self.interrupted[SENT_BACK]
        return {"turns": turns.total(), "for_nothing": turns[IN_VAIN]}

    def to_json(self, limit: int = 3) -> Json:
        """The totals, with up to `limit` catches and lessons that need a person."""
        shown = ("at", "lesson_id", "route", "path", "line", "text", "outcome")
        return {
            "told": self.told,
            "by_route": self.routes,
            "flagged": self.flagged,
            "heeded": self.heeded,
            "not_heeded": self.not_heeded,
            "characters": self.characters,
            "characters_a_conversation": self.characters_a_conversation,
            "refusals": self.refusals,
            "sent_back": self.sent_back,
            "upheld": self.outcomes[UPHELD],
            "dismissed": self.outcomes[DISMISSED],
            "latest": [{n: getattr(catch, n) for n in shown} for catch in self.latest[:limit]],
            "needs_attention": [each._asdict() for each in self.needs_attention[:limit]],
        }

    def text(self, limit: int = 3) -> str:
        """Empty when nothing was told and no lesson needs a person."""
        lines = [
            f"{_REFUSALS[kind]} refused for a requirement: {each['refused']:,}; then checked: "
            f"{each['checked']:,}; let through unchecked: {each['unchecked']:,}."
            for kind, each in self.refusals.items()
            if each["refused"]
        ]
        if turns := self.sent_back["turns"]:
            nothing = self.sent_back["for_nothing"]
            lines.append(f"Turns sent back: {turns:,}; for nothing: {nothing:,}.")
        if self.told:
            routes = ", ".join(f"{inline(route, 20)} {n:,}" for route, n in self.routes.items())
            usual = self.characters_a_conversation
            lines.append(
                f"Lessons were told {pluralize(self.told, 'time')} since {self.since[:10]} "
                f"({routes}), for {pluralize(self.characters, 'character')}"
                + (f"; {usual:,} in the median conversation." if usual else ".")
            )
        if self.outcomes[UPHELD] or self.outcomes[DISMISSED]:
            upheld, dismissed = self.outcomes[UPHELD], self.outcomes[DISMISSED]
            lines.append(f"Judged findings: {upheld:,} upheld, {dismissed:,} dismissed.")
        if self.flagged:
            lines.append(
                f"Of {self.flagged:,} at a line or command: {self.heeded:,} heeded, "
                f"{self.not_heeded:,} not, {self.outcomes[UNKNOWN]:,} not known. {HEEDED_MEANS}"
            )
            lines += ["Latest catches:", *map(_catch_line, self.latest[:limit])]
        if self.needs_attention:
            lines.append("Lessons that need a person:")
            lines += [
                f"- {each.lesson_id}: {each.reason}: {each.command}"
                for each in self.needs_attention[:limit]
            ]
            if (more := len(self.needs_attention) - limit) > 0:
                lines.append(f"- and {more:,} more.")
        return "\n".join(lines)


def summarize(store: Store, lessons: Sequence[Lesson], *, by_lesson: bool = True) -> Summary:
    """Judges the open catches first. `lessons` are the active ones."""
    counting.judge(store, {lesson.id: lesson for lesson in lessons})
    with store.read() as db:
        counts = _by_lesson(db) if by_lesson else {}
        routes = db.execute("SELECT route, sum(times) FROM lesson_sums GROUP BY 1 ORDER BY 2 DESC")
        outcomes = db.execute("SELECT outcome, sum(times) FROM catches GROUP BY outcome")
        told, ended = dict(routes), Counter(dict(outcomes))
        costs = db.execute("SELECT route, characters, since FROM route_sums").fetchall()
        newest = "WHERE route NOT IN ('', 'review') ORDER BY at DESC, rowid DESC LIMIT ?"
        latest = counting.select_catches(db, newest, (_LATEST,))
        query = "SELECT characters FROM conversation_sums ORDER BY since DESC LIMIT ?"
        conversations = [characters for (characters,) in db.execute(query, (_CONVERSATIONS,))]
        interrupted = interruptions.totals(db)
        attention = needing_attention(db, store.project, lessons)
    return Summary(
        lessons=counts,
        routes=told,
        outcomes=ended,
        characters_by_route={route: characters for route, characters, _ in costs},
        conversations=conversations,
        interrupted=interrupted,
        since=min((since for _, _, since in costs), default=""),
        latest=latest,
        needs_attention=attention,
    )


def _by_lesson(db: Db) -> dict[str, LessonCounts]:
    routes, outcomes = (defaultdict[str, Counter[str]](Counter) for _ in range(2))
    characters, last_told = defaultdict[str, float](float), defaultdict[str, str](str)
    for id_, route, times, share, at in db.execute("SELECT * FROM lesson_sums"):
        routes[id_][route] = times
        characters[id_] += share
        last_told[id_] = max(at, last_told[id_])
    for id_, outcome, times in db.execute(
        "SELECT lesson_id, outcome, sum(times) FROM catches GROUP BY lesson_id, trigger, outcome"
    ):
        outcomes[id_][outcome] += times
    return {
        id_: LessonCounts(routes[id_], outcomes[id_], round(characters[id_]), last_told[id_])
        for id_ in routes | outcomes
    }


def _catch_line(catch: Catch) -> str:
    place = inline(catch.path, 80) + (f":{catch.line}" if catch.line else "")
    outcome = _OUTCOME_WORDS.get(catch.outcome, _OUTCOME_WORDS[UNKNOWN])
    where = place if catch.path else "command"
    return f"- {where} {quote(catch.text, 80)} ({inline(catch.lesson_id, 66)}): {outcome}"
