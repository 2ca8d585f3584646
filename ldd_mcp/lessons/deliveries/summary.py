"""How often lessons were told and heeded, what that cost, and which of them need a person."""

import os
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from posixpath import dirname
from statistics import median
from typing import NamedTuple

from ldd_mcp.config import load_settings
from ldd_mcp.lessons.brief import compose
from ldd_mcp.lessons.deliveries import counting, interruptions
from ldd_mcp.lessons.deliveries.counting import DISMISSED, KEPT, MENDED, UNKNOWN, UPHELD, Catch
from ldd_mcp.lessons.deliveries.interruptions import HELPED, IN_VAIN, SENT_BACK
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
    "Heeded means that the flagged line was then mended, or no such command sent again that turn; "
    "it is no proof that the lesson was the cause."
)
#: The cost of a conversation is the median of this many, the latest.
_CONVERSATIONS = 100
_REFUSALS = {"commit": "Commits", "push": "Pushes", "stop": "Stops"}
_LATEST = 20
_OUTCOME_WORDS = {MENDED: "heeded", KEPT: "not heeded", UNKNOWN: "not known"}
#: Breaches left as they were, or findings dismissed, before a lesson is named.
_OFTEN = 3
_FILES_LEFT_OUT = 5


class Attention(NamedTuple):
    lesson_id: str
    kind: str
    """`cut_off`, `never_heeded`, `dismissed`, `paths_gone` or `undeliverable`."""
    reason: str
    command: str
    """Runs as it is."""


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
        faulty = [*_cut_off(db, lessons), *_unwelcome(db, lessons)]
    return Summary(
        lessons=counts,
        routes=told,
        outcomes=ended,
        characters_by_route={route: characters for route, characters, _ in costs},
        conversations=conversations,
        interrupted=interrupted,
        since=min((since for _, _, since in costs), default=""),
        latest=latest,
        needs_attention=_needing_attention(store.project, lessons, faulty),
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


def _cut_off(db: Db, lessons: Sequence[Lesson]) -> Iterator[Attention]:
    for id_, reason in counting.cut_offs_among(db, lessons).items():
        advice = f"simplify it with `ldd-mcp lessons edit {id_} --when`, or retire it"
        yield Attention(id_, "cut_off", f"its trigger {reason}; {advice}", _retire(id_))


def _unwelcome(db: Db, lessons: Sequence[Lesson]) -> Iterator[Attention]:
    """Lessons that agents never heed, or skeptics mostly dismiss, under their present trigger."""
    query = (
        "SELECT trigger, outcome, path, sum(times) FROM catches WHERE lesson_id = ? "
        "GROUP BY trigger, outcome, path"
    )
    often = (
        "SELECT lesson_id FROM catches WHERE outcome IN (?, ?) GROUP BY 1 HAVING sum(times) >= ?"
    )
    suspects = {id_ for (id_,) in db.execute(often, (KEPT, DISMISSED, _OFTEN))}
    for lesson in (each for each in lessons if each.id in suspects):
        places = defaultdict[str, Counter[str]](Counter)
        for trigger, outcome, path, times in db.execute(query, (lesson.id,)):
            if counting.is_current(trigger, lesson):
                places[outcome][path] += times
        kept, dismissed, upheld = (places[each].total() for each in (KEPT, DISMISSED, UPHELD))
        if dismissed >= _OFTEN and dismissed > upheld:
            kind, where = "dismissed", places[DISMISSED].keys() - places[UPHELD].keys()
            reason = f"{dismissed:,} of its {dismissed + upheld:,} judged findings were dismissed"
        elif kept >= _OFTEN and not places[MENDED] and not upheld and lesson.proven:
            kind, where = "never_heeded", set(places[KEPT])
            reason = f"never heeded at {kept:,} breaches"
        else:
            continue
        yield _narrowing(lesson, kind, reason, where)


def _narrowing(lesson: Lesson, kind: str, reason: str, places: set[str]) -> Attention:
    """With the command that keeps the trigger out of these files, where there is one."""
    names = sorted(name for name in places if name and name.isprintable())
    if len(names) > _FILES_LEFT_OUT:
        names = sorted({f"{dirname(name)}/**" if "/" in name else name for name in names})
    if 0 < len(names) <= _FILES_LEFT_OUT and lesson.when:
        command = _edit(lesson.id, "--paths", [*lesson.paths, *(f"!{name}" for name in names)])
        return Attention(lesson.id, kind, f"{reason}; keep it out of those files", command)
    advice = f"narrow it with `ldd-mcp lessons edit {lesson.id} --unless`, or retire it"
    return Attention(lesson.id, kind, f"{reason}; {advice}", _retire(lesson.id))


def _needing_attention(
    project: Project, lessons: Sequence[Lesson], faulty: list[Attention]
) -> list[Attention]:
    """At most one entry a lesson, the most pressing kind first."""
    found = [*faulty, *_with_paths_gone(project, lessons)]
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
        names = tuple(name for name in names if not name.startswith("!"))
        # A protected place may be there to keep a file from ever being made.
        if not names or (confined and lesson.severity == "block" and not lesson.when):
            continue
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
