"""How often lessons were told and heeded, what that cost, and which of them need a person."""

import os
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ldd_mcp.config import load_settings
from ldd_mcp.lessons.brief import compose
from ldd_mcp.lessons.deliveries import counting
from ldd_mcp.lessons.deliveries.counting import KEPT, MENDED, UNKNOWN, Catch
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.quoting import inline, quote
from ldd_mcp.lessons.triggers.globs import path_matches
from ldd_mcp.project import Project
from ldd_mcp.project_files import list_files
from ldd_mcp.store.database import Db
from ldd_mcp.store.store import Store
from ldd_mcp.text import Json, pluralize
from ldd_mcp.words.similarity import STOPWORDS

HEEDED_MEANS = (
    "Heeded means that the flagged line was then mended, or the command not sent again; "
    "it is no proof that the lesson was the cause."
)
_LATEST = 20
_OUTCOME_WORDS = {MENDED: "heeded", KEPT: "not heeded", UNKNOWN: "not known"}
#: Flagged lines left as they were, with none mended, before a lesson is named.
_OFTEN = 3


class Attention(NamedTuple):
    lesson_id: str
    kind: str
    """`cut_off`, `never_heeded`, `paths_gone` or `undeliverable`."""
    reason: str
    command: str
    """Runs as it is."""


@dataclass(frozen=True)
class LessonCounts:
    routes: Counter[str] = field(default_factory=Counter)
    """Times told, by route."""
    outcomes: Counter[str] = field(default_factory=Counter)
    """What became of the lines and commands at which it was told."""
    last_told: str = ""

    @property
    def told(self) -> int:
        return self.routes.total()

    @property
    def flagged(self) -> int:
        """Times told at a line or a command. Only these can be seen to be heeded."""
        return self.outcomes.total()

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
    routes: dict[str, int]
    """How often lessons were told, by route, the commonest first."""
    outcomes: Counter[str]
    characters_by_route: dict[str, int]
    since: str
    latest: list[Catch]
    """Newest first."""
    needs_attention: list[Attention]

    @property
    def told(self) -> int:
        return sum(self.routes.values())

    @property
    def flagged(self) -> int:
        return self.outcomes.total()

    @property
    def heeded(self) -> int:
        return self.outcomes[MENDED]

    @property
    def not_heeded(self) -> int:
        return self.outcomes[KEPT]

    @property
    def characters(self) -> int:
        return sum(self.characters_by_route.values())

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


def summarize(store: Store, lessons: Sequence[Lesson]) -> Summary:
    """Judges the open catches first. `lessons` are the active ones."""
    counting.judge(store, {lesson.id: lesson for lesson in lessons})
    with store.read() as db:
        counts = _by_lesson(db)
        costs = db.execute("SELECT route, characters, since FROM route_sums").fetchall()
        newest = "WHERE route != '' ORDER BY at DESC, rowid DESC LIMIT ?"
        latest = counting.select_catches(db, newest, (_LATEST,))
        cut_offs = counting.cut_offs_among(db, lessons)
    routes, outcomes = Counter[str](), Counter[str]()
    for each in counts.values():
        routes.update(each.routes)
        outcomes.update(each.outcomes)
    return Summary(
        lessons=counts,
        routes=dict(routes.most_common()),
        outcomes=outcomes,
        characters_by_route={route: characters for route, characters, _ in costs},
        since=min((since for _, _, since in costs), default=""),
        latest=latest,
        needs_attention=_needing_attention(store.project, lessons, counts, cut_offs),
    )


def _by_lesson(db: Db) -> dict[str, LessonCounts]:
    routes, outcomes = (defaultdict[str, Counter[str]](Counter) for _ in range(2))
    last_told: dict[str, str] = {}
    for id_, route, times, at in db.execute("SELECT * FROM lesson_sums"):
        routes[id_][route] = times
        last_told[id_] = max(at, last_told.get(id_, ""))
    for id_, outcome, times in db.execute(
        "SELECT lesson_id, outcome, sum(times) FROM catches GROUP BY lesson_id, outcome"
    ):
        outcomes[id_][outcome] = times
    return {id_: LessonCounts(routes[id_], outcomes[id_], at) for id_, at in last_told.items()}


def _catch_line(catch: Catch) -> str:
    place = inline(catch.path, 80) + (f":{catch.line}" if catch.line else "")
    outcome = _OUTCOME_WORDS.get(catch.outcome, _OUTCOME_WORDS[UNKNOWN])
    where = place if catch.path else "command"
    return f"- {where} {quote(catch.text, 80)} ({inline(catch.lesson_id, 66)}): {outcome}"


def _needing_attention(
    project: Project,
    lessons: Sequence[Lesson],
    counts: Mapping[str, LessonCounts],
    cut_offs: Mapping[str, str],
) -> list[Attention]:
    """At most one entry a lesson, the most pressing kind first."""
    found = [
        Attention(
            id_, "cut_off", f"its trigger {reason}; simplify --when, or retire it", _retire(id_)
        )
        for id_, reason in cut_offs.items()
    ]
    for lesson in lessons:
        own = counts.get(lesson.id)
        if own and own.kept >= _OFTEN and not own.mended and lesson.proven:
            reason = f"never heeded at {own.kept} flagged lines; narrow --when, or retire it"
            found.append(Attention(lesson.id, "never_heeded", reason, _retire(lesson.id)))
    found += _with_paths_gone(project, lessons)
    for lesson in compose(lessons, load_settings(project.config_path).brief_characters).stranded:
        if not lesson.instruction_files:
            reason = "it has no topics or trigger, and the brief is full"
            command = _edit(lesson.id, "--topics", _likely_topics(lesson.text))
            found.append(Attention(lesson.id, "undeliverable", reason, command))
    first: dict[str, Attention] = {}
    for each in found:
        first.setdefault(each.lesson_id, each)
    return list(first.values())


def _with_paths_gone(project: Project, lessons: Sequence[Lesson]) -> Iterator[Attention]:
    def exists(name: str) -> bool:
        return os.path.lexists(project.root / name)

    placed = [each for each in lessons if (each.paths and each.on == "edit") or each.files]
    if not placed:
        return
    files, complete = list_files(project.root)
    # Most lessons share their globs with others, and each search may read the whole list.
    matched: dict[Sequence[str], bool] = {}
    for lesson in placed if complete else ():
        confined = bool(lesson.paths) and lesson.on == "edit"
        option, names = ("--paths", lesson.paths) if confined else ("--files", lesson.files)
        if names not in matched:
            matched[names] = any(map(exists, names)) or any(
                path_matches(file, names) and exists(file) for file in files
            )
        if matched[names]:
            continue
        wanted = {name.rpartition("/")[2] for name in names}
        moved = [file for file in files if file.rpartition("/")[2] in wanted and exists(file)]
        reason = f"no file matches {inline(', '.join(names), 80)}"
        if 0 < len(moved) <= len(names) and all(map(str.isprintable, moved)):
            yield Attention(lesson.id, "paths_gone", reason, _edit(lesson.id, option, moved))
        else:
            reason += f"; correct {option}, or retire it"
            yield Attention(lesson.id, "paths_gone", reason, _retire(lesson.id))


def _likely_topics(text: str) -> list[str]:
    """A start for a person to improve on: long words tend to be the distinctive ones."""
    words = dict.fromkeys(re.findall(r"\w{1,30}", text.lower()))
    return sorted((word for word in words if word not in STOPWORDS), key=len)[-2:] or [text[:30]]


def _retire(lesson_id: str) -> str:
    return f"ldd-mcp lessons retire {lesson_id}"


def _edit(lesson_id: str, option: str, values: Sequence[str]) -> str:
    options = [word for value in values for word in (option, value)]
    return shlex.join(["ldd-mcp", "lessons", "edit", lesson_id, *options])
