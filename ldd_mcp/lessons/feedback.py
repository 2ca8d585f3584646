"""What an author is told about a lesson: where its trigger fires, and which others it resembles."""

import shlex
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ldd_mcp import git
from ldd_mcp.diff import changes
from ldd_mcp.diff.change import Change, example
from ldd_mcp.diff.file_kinds import is_test
from ldd_mcp.lessons.index import LessonView
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.matching.scorer import Query, SearchTerms, score_all
from ldd_mcp.lessons.recording import Recorded
from ldd_mcp.lessons.sources import active_in
from ldd_mcp.lessons.triggers.firing import Finding, scan
from ldd_mcp.lessons.triggers.globs import path_matches
from ldd_mcp.lessons.triggers.patterns import DEFAULT_TIMEOUT, RUNAWAY_REPAIR
from ldd_mcp.lessons.triggers.reading import reads
from ldd_mcp.masking.mask import mask
from ldd_mcp.project import Project
from ldd_mcp.project_files import list_files
from ldd_mcp.store.store import Store
from ldd_mcp.text import Json, one_line, pluralize, printable, quoted

#: How many lines are shown: of today's code, of one file there, and of past commits.
MATCHES, _MATCHES_A_FILE, _PAST = 5, 2, 3
_LINE_SHOWN = 100
_COMMITS = 200
#: For each half of a survey. Each trigger after the first adds a share of it.
_SECONDS, _SHARE = 1.5, 0.2
_NOISIEST, _LISTING_SECONDS = 5, 3.0
#: A trigger is called noisy above this share of commits, if enough were read or it fired on enough.
_NOISY, _ENOUGH_COMMITS, _ENOUGH_FIRINGS = 0.1, 20, 5
#: A place is worth leaving out if it holds this share of a trigger's findings.
_WORTH_LEAVING_OUT = 0.25

_SIMILAR_SHOWN, _SIMILAR_TEXT = 3, 300
# The score is that of two lessons' words and topics, plus what their triggers show.
_SIMILAR_ENOUGH = 1.5
_SHARE_OF_BEST = 0.6
#: One lesson's trigger fires on what the other calls good, or both fire on the same bad example.
_CONTRADICTS, _OVERLAPS = 1.5, 0.9
#: All the triggers together get this many times the limit of one.
_TIMEOUTS = 8

#: Told how many commits have been read, and of how many.
Progress = Callable[[int, int], None]


def feedback(store: Store, recorded: Recorded, *, timeout: float) -> Json:
    """`reads`, `matches`, `noise`, `commits`, `past`, `similar` and `note`, where there is any."""
    lesson = recorded.lesson
    result = trigger_feedback(store.project, lesson, timeout=timeout)
    notes = [_merge_note(recorded), result.pop("note", None)]
    if not lesson.is_checked and not lesson.topics:
        notes.append("With no topics or trigger, it is easily missed once there are many lessons.")
    if similar := _similar_lessons(store, lesson, timeout):
        result["similar"] = [
            {"lesson_id": each.id, "lesson": one_line(mask(each.text), _SIMILAR_TEXT)}
            | ({"severity": "block"} if each.severity == "block" else {})
            for each in similar
        ]
    return result | _note(notes)


def trigger_feedback(project: Project, lesson: Lesson, *, timeout: float) -> Json:
    if not lesson.has_trigger:
        return {}
    found = surveys(project.root, [lesson], timeout)[lesson.id]
    result: Json = {"matches": found.matches} if lesson.on == "edit" else {}
    if lesson.on == "edit" and lesson.when:
        result["reads"] = reads(lesson)
    notes = [found.warning, _proof_note(lesson)]
    if found.commits:
        result |= {"noise": found.noise, "commits": found.commits}
    if found.fired:
        result["past"] = found.past
    if found.is_noisy:
        advice = "If those did not break the rule, narrow `when` or add `unless` or `paths`."
        notes += [found.how_often, advice]
    return result | _note(notes)


def batch_feedback(
    project: Project, lessons: Sequence[Lesson], *, timeout: float, progress: Progress
) -> list[str]:
    """How each trigger fared on today's code and on history, with a few of the lines."""
    tried = [lesson for lesson in lessons if lesson.has_trigger]
    found = surveys(project.root, tried, timeout, progress)
    lines, quiet = [], 0
    for lesson in tried:
        its = found[lesson.id]
        said = [its.warning, _proof_note(lesson), its.how_often if its.past else None]
        if its.matches:
            said.append(f"It fires today, as at {its.matches[0]}")
        if any(said):
            name = f"{lesson.id} {quoted(mask(lesson.text), 50)}"
            lines += [f"{name}: {' '.join(filter(None, said))}"]
            lines += [f"  {line}" for line in its.past]
        if its.is_noisy:
            lines.append(f"  To narrow it: {_narrowing(lesson, its)}")
        quiet += bool(its.commits and not its.past)
    if quiet:
        commits = pluralize(max(each.commits for each in found.values()), "recent commit")
        lines.append(f"{pluralize(quiet, 'trigger')} fired on none of {commits}.")
    return lines


def noisiest(project: Project, lessons: Sequence[Lesson], *, timeout: float) -> str:
    """The triggers that fire on most recent commits, each with the command that narrows it."""
    found = surveys(project.root, lessons, timeout, seconds=_LISTING_SECONDS, today=False)
    noisy = [(each, found[each.id]) for each in lessons if found[each.id].is_noisy]
    lines = [
        f"  {each.id}: {its.how_often}\n    {its.past[0]}\n    {_narrowing(each, its)}"
        for each, its in sorted(noisy, key=lambda pair: -len(pair[1].fired))[:_NOISIEST]
    ]
    return "\n".join(["Noisiest:", *lines]) if lines else ""


@dataclass
class Survey:
    """How a trigger fares on today's code and on recent commits."""

    matches: list[str] = field(default_factory=list)
    """A few places in today's code, as `path:line: text`, with secrets masked."""
    commits: int = 0
    """How many there was time to read."""
    fired: list[tuple[str, Finding]] = field(default_factory=list)
    """Each commit on which it would have fired, with the first finding there."""
    warning: str | None = None
    """A sentence for the author, if the trigger ran away."""

    @property
    def noise(self) -> float:
        return round(len(self.fired) / (self.commits or 1), 3)

    @property
    def is_noisy(self) -> bool:
        is_telling = self.commits >= _ENOUGH_COMMITS or len(self.fired) >= _ENOUGH_FIRINGS
        return is_telling and self.noise > _NOISY

    @property
    def past(self) -> list[str]:
        return [f"{commit[:7]} {_describe(finding)}" for commit, finding in self.fired[:_PAST]]

    @property
    def how_often(self) -> str:
        share = f"{self.noise:.0%}" if self.noise > 0.005 else "under 1%"
        return f"It would have fired on {share} of {pluralize(self.commits, 'recent commit')}."


def surveys(
    root: Path,
    lessons: Sequence[Lesson],
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = lambda _done, _total: None,
    seconds: float = _SECONDS,
    today: bool = True,
) -> dict[str, Survey]:
    """By id. One pass tries them all, so that short time means fewer commits, not fewer triggers.

    Without `today` only history is read, within `seconds` however many triggers there are.
    Never raises: whatever is slow or cannot be read is left out.
    """
    found = {lesson.id: Survey() for lesson in lessons}
    tried = [each for each in lessons if each.has_trigger and each.on != "command"]
    if not tried:
        return found

    def ask(asked: list[Lesson], some: Iterable[Change]) -> dict[str, list[Finding]] | None:
        """The findings by lesson. None if time ran out."""
        result = scan(asked, some, timeout=timeout, budget=deadline - time.monotonic())
        for id_, problem in result.broken.items():
            warning = printable(f"The trigger {problem}. {RUNAWAY_REPAIR}")
            found[id_].warning = found[id_].warning or warning
        by_lesson: dict[str, list[Finding]] = {}
        for finding in result.findings:
            by_lesson.setdefault(finding.lesson_id, []).append(finding)
        return None if result.out_of_time else by_lesson

    seconds *= 1 + _SHARE * (len(tried) - 1) if today else 1
    deadline = time.monotonic() + seconds
    for path in _searched_files(root) if today else ():
        wanting = [each for each in tried if len(found[each.id].matches) < MATCHES]
        if not wanting or time.monotonic() > deadline:
            break
        if here := [each for each in wanting if path_matches(path, each.paths)]:
            for id_, findings in (ask(here, [changes.read_file(root, path)]) or {}).items():
                room = min(_MATCHES_A_FILE, MATCHES - len(found[id_].matches))
                found[id_].matches += map(_describe, findings[:room])

    deadline = time.monotonic() + seconds
    with suppress(git.GitError):
        commits = changes.recent_commits(root, _COMMITS, timeout=seconds)
        with closing(changes.in_commits(root, commits, timeout=seconds)) as history:
            for done, (commit, its_changes) in enumerate(history, 1):
                if (in_commit := ask(tried, its_changes)) is None:
                    break
                for lesson in tried:
                    found[lesson.id].commits = done
                for id_, findings in in_commit.items():
                    found[id_].fired.append((commit, findings[0]))
                progress(done, len(commits))
    return found


def _searched_files(root: Path) -> list[str]:
    paths = list_files(root)[0]
    with suppress(git.GitTimeout):
        if git.prefix(root) is not None:
            return paths
    # With no ignore rules to go by, hidden files are left out, since they often hold secrets.
    return [path for path in paths if "/." not in f"/{path}"]


def _describe(finding: Finding) -> str:
    text = one_line(mask(finding.text), _LINE_SHOWN)
    return printable(
        f"{one_line(finding.path, 2 * _LINE_SHOWN)}:{finding.line}: {text}".rstrip(": ")
    )


def _narrowing(lesson: Lesson, found: Survey) -> str:
    """Leave out the tests or the one file where it mostly fires. Else only a pattern can help."""
    places = Counter(_place_of(finding.path) for _, finding in found.fired)
    place, count = places.most_common(1)[0]
    options = ["--unless", "REGEX"]
    if (
        count >= _WORTH_LEAVING_OUT * places.total()
        and place.isprintable()
        and place not in lesson.paths
    ):
        options = [word for glob in (*lesson.paths, f"!{place}") for word in ("--paths", glob)]
    return shlex.join(["ldd-mcp", "lessons", "edit", lesson.id, *options])


def _place_of(path: str) -> str:
    parts = path.split("/")
    folders = ("/".join(parts[:depth]) + "/" for depth in range(1, len(parts)))
    return next((f"{folder}*" for folder in folders if is_test(folder)), path)


def _note(sentences: list[str | None]) -> Json:
    note = " ".join(filter(None, sentences))
    return {"note": note} if note else {}


def _merge_note(recorded: Recorded) -> str | None:
    lesson = recorded.lesson
    notes = [f"Retired {recorded.replaced.id}."] if recorded.replaced else []
    if not recorded.is_new:
        changed = f" Updated: {', '.join(recorded.changed)}." if recorded.changed else ""
        notes.append(f"It was already on record.{changed}")
    if recorded.ignored:
        notes.append(f"Left as they were: {', '.join(recorded.ignored)}.")
    if lesson.retired:
        notes.append(f"It is retired; `ldd-mcp lessons restore {lesson.id}` brings it back.")
    return " ".join(notes) or None


def _proof_note(lesson: Lesson) -> str | None:
    if lesson.proven or not lesson.when:
        return None
    why = "it also fires on `good`" if lesson.good else "there is no `good` example"
    return f"Unproven: {why}."


def _similar_lessons(store: Store, new: Lesson, timeout: float) -> list[Lesson]:
    """The nearest few lessons in use, of any task type. Usually none."""
    with store.read() as db:
        view = LessonView(db, store.project)
        by_words = view.by_thesis(Query.of(new.text), view.task_types())
        found = {each.id: each for each in [*active_in(db, store.project), *view.load(by_words)]}
    others = [each for each in found.values() if each.id != new.id and each.text]
    query = Query.of(" ".join([new.text, *new.topics]))
    word_scores = score_all(query, [SearchTerms.of(each) for each in others])
    scores = {each.id: score for each, score in zip(others, word_scores, strict=True)}
    for lesson_id, score in _trigger_scores(new, others, timeout).items():
        scores[lesson_id] += score
    least = max(_SIMILAR_ENOUGH, _SHARE_OF_BEST * max(scores.values(), default=0))
    near = [each for each in others if scores[each.id] >= least]
    return sorted(near, key=lambda each: (-scores[each.id], each.id))[:_SIMILAR_SHOWN]


def _trigger_scores(new: Lesson, others: Sequence[Lesson], timeout: float) -> dict[str, float]:
    others = [each for each in others if each.on == new.on]
    scores = {each.id: _SIMILAR_ENOUGH for each in others if new.when and each.when == new.when}

    def note(lesson: Lesson, score: float) -> None:
        scores[lesson.id] = max(scores.get(lesson.id, 0), score)

    deadline = time.monotonic() + _TIMEOUTS * timeout

    def firing(lessons: Sequence[Lesson], text: str) -> set[str]:
        examples = [example(text)] if text else []
        found = scan(lessons, examples, timeout=timeout, budget=deadline - time.monotonic())
        return {finding.lesson_id for finding in found.findings}

    on_good, on_bad = firing(others, new.good), firing(others, new.bad)
    for each in others:
        # An unproven trigger may only mark a place, so firing on good code is no verdict.
        if each.id in on_good:
            note(each, _CONTRADICTS if each.proven else _OVERLAPS)
        if firing([new], each.good):
            note(each, _CONTRADICTS if new.proven else _OVERLAPS)
        elif each.id in on_bad or firing([new], each.bad):
            note(each, _OVERLAPS)
    return scores
