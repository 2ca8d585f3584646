"""What an author is told about the lesson that they have just recorded."""

import shlex
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ldd_mcp import git
from ldd_mcp.diff import changes
from ldd_mcp.diff.change import Change, example
from ldd_mcp.diff.file_kinds import is_test
from ldd_mcp.lessons.index import LessonView
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.matching.scorer import Query, SearchTerms, score_all
from ldd_mcp.lessons.recall import ThesisMatcher
from ldd_mcp.lessons.recording import Recorded
from ldd_mcp.lessons.sources import active_in
from ldd_mcp.lessons.triggers.firing import Finding, scan
from ldd_mcp.lessons.triggers.globs import path_matches
from ldd_mcp.lessons.triggers.patterns import DEFAULT_TIMEOUT, RUNAWAY_REPAIR
from ldd_mcp.lessons.triggers.reading import reads
from ldd_mcp.masking.mask import mask
from ldd_mcp.project import Project
from ldd_mcp.project_files import DEPENDENCY_FOLDERS, walk
from ldd_mcp.store.store import Store
from ldd_mcp.text import Json, one_line, pluralize, printable, quoted

MATCHES = 5
COMMITS = 200
#: For each half of a survey. Each trigger after the first adds a share of it.
SECONDS = 1.5
_SHARE = 0.2
_MATCHES_A_FILE = 2
_PAST = 3
_LINE_SHOWN = 100

#: Told how many commits have been read, and of how many.
Progress = Callable[[int, int], None]

_SIMILAR_TEXT = 300
_NOISIEST, _LISTING_SECONDS = 5, 3.0
#: A place is worth leaving out if it holds this share of a trigger's findings.
_WORTH_LEAVING_OUT = 0.25
#: A trigger is called noisy above this share of commits, if enough were read or it fired on enough.
_NOISY, _ENOUGH_COMMITS, _ENOUGH_FIRINGS = 0.1, 20, 5

_SIMILAR_SHOWN = 3
# The score is that of two lessons' words and topics, plus what their triggers show.
_SIMILAR_ENOUGH = 1.5
_SHARE_OF_BEST = 0.6
#: One lesson's trigger fires on what the other calls good, or both fire on the same bad example.
_CONTRADICTS, _OVERLAPS = 1.5, 0.9
#: All the triggers together get this many times the limit of one.
_TIMEOUTS = 8


class Survey(NamedTuple):
    matches: list[str]
    """A few places in today's code, as `path:line: text`, with secrets masked."""
    noise: float | None
    """The share of recent commits on which it would have fired. None if none could be read."""
    commits: int
    """How many commits that share is of."""
    warning: str | None = None
    """A sentence for the author, if the trigger ran away."""
    past: Sequence[str] = ()
    """A few of the lines on which it would have fired, each after its commit's short id."""
    places: Sequence[str] = ()
    """The path of the first finding in each commit on which it would have fired."""


@dataclass
class _Seen:
    matches: list[str] = field(default_factory=list)
    in_commits: list[tuple[str, Finding]] = field(default_factory=list)
    problem: str = ""


def survey(
    root: Path, lesson: Lesson, timeout: float = DEFAULT_TIMEOUT, seconds: float = SECONDS
) -> Survey:
    return surveys(root, [lesson], timeout, seconds=seconds)[lesson.id]


def surveys(
    root: Path,
    lessons: Sequence[Lesson],
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = lambda _done, _total: None,
    seconds: float = SECONDS,
    today: bool = True,
) -> dict[str, Survey]:
    """By id. One pass tries them all, so that short time means fewer commits, not fewer triggers.

    Without `today` only history is read, within `seconds` however many triggers there are.
    Never raises: whatever is slow or cannot be read is left out.
    """
    tried = [each for each in lessons if each.has_trigger and each.on != "command"]
    found = {lesson.id: Survey([], None, 0) for lesson in lessons}
    if not tried:
        return found
    scale = 1 + _SHARE * (len(tried) - 1) if today else 1
    trial = _Trial(root, tried, timeout, seconds * scale)
    if today:
        trial.read_files()
    commits = trial.read_history(progress)
    for id_, seen in trial.seen.items():
        found[id_] = Survey(
            seen.matches[:MATCHES],
            round(len(seen.in_commits) / commits, 3) if commits else None,
            commits,
            printable(f"The trigger {seen.problem}. {RUNAWAY_REPAIR}") if seen.problem else None,
            tuple(f"{commit[:7]} {_describe(each)}" for commit, each in seen.in_commits[:_PAST]),
            tuple(each.path for _, each in seen.in_commits),
        )
    return found


class _Trial:
    def __init__(self, root: Path, lessons: list[Lesson], timeout: float, seconds: float) -> None:
        self._root, self._lessons, self._timeout, self._seconds = root, lessons, timeout, seconds
        self.seen = {lesson.id: _Seen() for lesson in lessons}

    def read_files(self) -> None:
        deadline = time.monotonic() + self._seconds
        for path in _files(self._root, deadline):
            wanting = [each for each in self._lessons if len(self.seen[each.id].matches) < MATCHES]
            if not wanting or time.monotonic() > deadline:
                break
            if here := [each for each in wanting if path_matches(path, each.paths)]:
                found = self._ask(here, [changes.read_file(self._root, path)], deadline)
                for id_, findings in (found or {}).items():
                    self.seen[id_].matches += map(_describe, findings[:_MATCHES_A_FILE])

    def read_history(self, progress: Progress) -> int:
        """Returns how many commits there was time for."""
        deadline, done = time.monotonic() + self._seconds, 0
        with suppress(git.GitError):
            commits = changes.recent_commits(self._root, COMMITS, timeout=self._seconds)
            with closing(changes.in_commits(self._root, commits, timeout=self._seconds)) as history:
                for commit, its_changes in history:
                    found = self._ask(self._lessons, its_changes, deadline)
                    if found is None:
                        break
                    for id_, findings in found.items():
                        self.seen[id_].in_commits.append((commit, findings[0]))
                    done += 1
                    progress(done, len(commits))
        return done

    def _ask(
        self, lessons: list[Lesson], some: Iterable[Change], deadline: float
    ) -> dict[str, list[Finding]] | None:
        """The findings by lesson. None if time ran out."""
        result = scan(lessons, some, timeout=self._timeout, budget=deadline - time.monotonic())
        for id_, problem in result.broken.items():
            self.seen[id_].problem = self.seen[id_].problem or problem
        found: dict[str, list[Finding]] = {}
        for finding in result.findings:
            found.setdefault(finding.lesson_id, []).append(finding)
        return None if result.out_of_time else found


def _files(root: Path, deadline: float) -> Iterator[str]:
    try:
        yield from git.list_files(root, timeout=deadline - time.monotonic())
    except git.GitTimeout:
        return
    except git.GitError:
        # With no ignore rules to go by, hidden files are left out, since they often hold secrets.
        for paths in walk(root, skip=_is_hidden_or_foreign):
            if time.monotonic() > deadline:
                return
            yield from (path for path in paths if not Path(path).name.startswith("."))


def _is_hidden_or_foreign(folder: Path) -> bool:
    return folder.name.startswith(".") or folder.name in DEPENDENCY_FOLDERS


def _describe(finding: Finding) -> str:
    text = one_line(mask(finding.text), _LINE_SHOWN)
    return printable(
        f"{one_line(finding.path, 2 * _LINE_SHOWN)}:{finding.line}: {text}".rstrip(": ")
    )


def feedback(store: Store, recorded: Recorded, *, timeout: float) -> Json:
    """`reads`, `matches`, `noise`, `commits`, `past`, `similar` and `note`, where there is any."""
    lesson = recorded.lesson
    result = trigger_feedback(store.project, lesson, timeout=timeout)
    notes = [_merge_note(recorded), result.pop("note", None)]
    if not lesson.is_checked and not lesson.topics:
        notes.append("With no topics or trigger, it is easily missed once there are many lessons.")
    if similar := similar_lessons(store, lesson, timeout=timeout):
        result["similar"] = [_as_similar(each) for each in similar]
    return result | _note(notes)


def trigger_feedback(project: Project, lesson: Lesson, *, timeout: float) -> Json:
    return _told(lesson, survey(project.root, lesson, timeout)) if lesson.has_trigger else {}


def _told(lesson: Lesson, found: Survey) -> Json:
    result: Json = {"matches": found.matches} if lesson.on == "edit" else {}
    if lesson.on == "edit" and lesson.when:
        result["reads"] = reads(lesson)
    notes = [found.warning, _proof_note(lesson)]
    if found.noise is not None:
        result |= {"noise": found.noise, "commits": found.commits}
    if found.past:
        result["past"] = list(found.past)
    if _is_noisy(found):
        notes.append(
            f"{_how_often(found)} If those did not break the rule, narrow `when` or add "
            "`unless` or `paths`."
        )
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
        said = [its.warning, _proof_note(lesson), _how_often(its) if its.past else None]
        if its.matches:
            said.append(f"It fires today, as at {its.matches[0]}")
        if any(said):
            name = f"{lesson.id} {quoted(mask(lesson.text), 50)}"
            lines += [f"{name}: {' '.join(filter(None, said))}"]
            lines += [f"  {line}" for line in its.past]
        if _is_noisy(its):
            lines.append(f"  To narrow it: {_narrowing(lesson, its)}")
        quiet += bool(its.commits and not its.past)
    if quiet:
        commits = pluralize(max(each.commits for each in found.values()), "recent commit")
        lines.append(f"{pluralize(quiet, 'trigger')} fired on none of {commits}.")
    return lines


def noisiest(project: Project, lessons: Sequence[Lesson], *, timeout: float) -> str:
    """The triggers that fire on most recent commits, each with the command that narrows it."""
    found = surveys(project.root, lessons, timeout, seconds=_LISTING_SECONDS, today=False)
    noisy = [each for each in lessons if _is_noisy(found[each.id])]
    noisy.sort(key=lambda each: -len(found[each.id].places))
    lines = [
        f"  {each.id}: {_how_often(found[each.id])}\n    {found[each.id].past[0]}\n"
        f"    {_narrowing(each, found[each.id])}"
        for each in noisy[:_NOISIEST]
    ]
    return "\n".join(["Noisiest:", *lines]) if lines else ""


def _is_noisy(found: Survey) -> bool:
    is_telling = found.commits >= _ENOUGH_COMMITS or len(found.places) >= _ENOUGH_FIRINGS
    return is_telling and (found.noise or 0) > _NOISY


def _how_often(found: Survey) -> str:
    share = f"{found.noise:.0%}" if (found.noise or 0) > 0.005 else "under 1%"
    return f"It would have fired on {share} of {pluralize(found.commits, 'recent commit')}."


def _narrowing(lesson: Lesson, found: Survey) -> str:
    """Leave out the tests or the one file where it mostly fires. Else only a pattern can help."""
    places = Counter(map(_place_of, found.places))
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


def _as_similar(lesson: Lesson) -> Json:
    blocks = {"severity": "block"} if lesson.severity == "block" else {}
    return {"lesson_id": lesson.id, "lesson": one_line(mask(lesson.text), _SIMILAR_TEXT), **blocks}


def similar_lessons(store: Store, new: Lesson, *, timeout: float) -> list[Lesson]:
    """The nearest few lessons in use, of any task type. Usually none."""
    with store.read() as db:
        view = LessonView(db, store.project)
        by_words = ThesisMatcher(Query.of(new.text), view.task_types()).scores(view)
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
        changes = [example(text)] if text else []
        found = scan(lessons, changes, timeout=timeout, budget=deadline - time.monotonic())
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
