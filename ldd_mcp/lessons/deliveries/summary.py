"""How often lessons were told and heeded, and their cost, for health, `lessons` and the report."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ldd_mcp.lessons.active import active_lessons
from ldd_mcp.lessons.deliveries.attention import Attention, needing_attention
from ldd_mcp.lessons.deliveries.catches import judge
from ldd_mcp.lessons.deliveries.entries import (
    KEPT,
    MENDED,
    UNKNOWN,
    Catch,
    Totals,
    add_up,
    by_lesson,
)
from ldd_mcp.lessons.deliveries.tally import read_tally
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.quoting import inline, quote
from ldd_mcp.project import Project
from ldd_mcp.text import Json, pluralize

HEEDED_MEANS = (
    "Heeded means that the flagged line was then mended, or the command not sent again; "
    "it is no proof that the lesson was the cause."
)
_LATEST = 20
_OUTCOME_WORDS = {MENDED: "heeded", KEPT: "not heeded", UNKNOWN: "not known"}


@dataclass(frozen=True)
class LessonCounts:
    routes: dict[str, int] = field(default_factory=dict)
    """Times told, by route."""
    mended: int = 0
    kept: int = 0
    unknown: int = 0
    last_told: str = ""
    """Empty if that was before the log was last shortened."""

    @property
    def told(self) -> int:
        return sum(self.routes.values())

    @property
    def flagged(self) -> int:
        """Times told at a line or a command. Only these can be seen to be heeded."""
        return self.mended + self.kept + self.unknown


@dataclass(frozen=True)
class Summary:
    totals: Totals
    routes: dict[str, int]
    """How often lessons were told, by route, the commonest first."""
    last_told: dict[str, str]
    latest: list[Catch]
    """Newest first."""
    needs_attention: list[Attention]

    @cached_property
    def lessons(self) -> dict[str, LessonCounts]:
        """Made on demand, since a health check needs only the sums."""
        outcomes, by_id = by_lesson(self.totals.outcomes), {}
        for id_, routes in by_lesson(self.totals.told).items():
            counts = outcomes.get(id_, {})
            mended, kept, unknown = (counts.get(name, 0) for name in (MENDED, KEPT, UNKNOWN))
            by_id[id_] = LessonCounts(routes, mended, kept, unknown, self.last_told.get(id_, ""))
        return by_id

    @property
    def since(self) -> str:
        return self.totals.since

    @property
    def told(self) -> int:
        return sum(self.routes.values())

    @property
    def flagged(self) -> int:
        return self.heeded + self.not_heeded + self._outcomes[UNKNOWN]

    @property
    def heeded(self) -> int:
        return self._outcomes[MENDED]

    @property
    def not_heeded(self) -> int:
        return self._outcomes[KEPT]

    @property
    def characters_by_route(self) -> dict[str, int]:
        return self.totals.characters

    @property
    def characters(self) -> int:
        return sum(self.characters_by_route.values())

    @cached_property
    def _outcomes(self) -> Counter[str]:
        total = Counter[str]()
        for counts in by_lesson(self.totals.outcomes).values():
            total.update(counts)
        return total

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
            "latest": [{n: getattr(catch, n) for n in shown} for catch in self.latest[:limit]],
            "needs_attention": [each._asdict() for each in self.needs_attention[:limit]],
        }

    def text(self, limit: int = 3) -> str:
        """Empty when nothing was told and no lesson needs a person."""
        lines = []
        if self.told:
            routes = ", ".join(f"{inline(route, 20)} {n:,}" for route, n in self.routes.items())
            lines.append(
                f"Lessons were told {pluralize(self.told, 'time')} since {self.since[:10]} "
                f"({routes}), for {pluralize(self.characters, 'character')}."
            )
        if self.flagged:
            unknown = self.flagged - self.heeded - self.not_heeded
            lines.append(
                f"Of {self.flagged:,} at a line or command: {self.heeded:,} heeded, "
                f"{self.not_heeded:,} not, {unknown:,} not known. {HEEDED_MEANS}"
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


def summarize(project: Project, lessons: Sequence[Lesson] | None = None) -> Summary:
    """Judges the open catches first. `lessons` are the active ones, if the caller has them."""
    if lessons is None:
        lessons = active_lessons(project, problems=[])
    tally = read_tally(project)
    entries = [tally.messages, *tally.others.values()]
    catches = [entry for entry in entries if isinstance(entry, Catch)]
    judged = {c.id: c for c in judge(project, catches, {each.id: each for each in lessons})}
    entries = [judged.get(entry.id, entry) for entry in entries]
    totals = add_up(entries)
    outcomes = by_lesson(totals.outcomes)
    latest = [judged.get(catch.id, catch) for catch in reversed(catches[-_LATEST:])]
    attention = needing_attention(project, lessons, entries, outcomes)
    routes = dict(tally.routes.most_common())
    return Summary(totals, routes, tally.last_told, latest, attention)


def _catch_line(catch: Catch) -> str:
    place = inline(catch.path, 80) + (f":{catch.line}" if catch.line else "")
    outcome = _OUTCOME_WORDS.get(catch.outcome, _OUTCOME_WORDS[UNKNOWN])
    where = place if catch.path else "command"
    return f"- {where} {quote(catch.text, 80)} ({inline(catch.lesson_id, 66)}): {outcome}"
