"""Noting what an agent was told, and judging later whether a flagged line was mended.

A count is not worth a failure: where the store is busy or unusable, nothing here raises.
"""

import json
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ldd_mcp.diff.change import new_file, split_lines
from ldd_mcp.errors import LddError
from ldd_mcp.files import text_on_disk
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.quoting import inline, shown_line
from ldd_mcp.store.database import Db, random_id
from ldd_mcp.store.store import Store
from ldd_mcp.text import checksum, clean

if TYPE_CHECKING:
    from ldd_mcp.lessons.triggers.firing import Finding

#: What became of a flagged line or command. Only `mended` counts as heeded.
MENDED, KEPT, UNKNOWN = "mended", "kept", "unknown"
#: What a judged review made of a finding.
UPHELD, DISMISSED = "upheld", "dismissed"
_COUNTING_SECONDS = 1.5
#: Seconds. A change to the file after this long says little about the lesson.
_OPEN_FOR = 3 * 24 * 3600
#: How alike a new offending line and one that has gone must be, to be the same breach.
_REWORDED = 0.8


class Flagged(NamedTuple):
    lesson: Lesson
    root: Path
    finding: "Finding"


class Catch(NamedTuple):
    """One breach, however often it was told: a row of `catches`."""

    id: str
    at: str
    route: str
    lesson_id: str
    text: str
    """The line or command, masked and clipped."""
    path: str = ""
    """From the work tree's root. Empty for a command."""
    line: int = 0
    outcome: str = UNKNOWN
    times: int = 1
    """Format 4 kept only the number of its older catches. Those have no route."""
    trigger: str = ""
    """A digest. What was counted under one trigger says nothing of its successor."""
    conversation: str = ""
    root: str = ""
    """The work tree, for as long as the outcome may change."""
    copies: int = 0
    """The line stands while its file has this many offending lines that read the same.

    0 if the file cannot show that. For a command, the number of tries.
    """
    others: int = 0
    """Offending lines of the file that no catch accounted for."""
    complying: int = 0
    """Older lines that match `unless`, if they hide the breach from a reading of the whole file."""


def record(
    store: Store,
    route: str,
    characters: int,
    lesson_ids: Iterable[str],
    flagged: Sequence[Flagged] = (),
    conversation: str = "",
) -> None:
    """One text that an agent was shown. `route` is a hook's event, a tool or a command."""
    if not store.project.folder.is_dir():
        return
    places: dict[tuple[str, Path, str], list[Flagged]] = {}
    for each in flagged:
        places.setdefault((each.lesson.id, each.root, each.finding.path), []).append(each)
    # Files are read before the lock is taken.
    deadline = time.monotonic() + _COUNTING_SECONDS
    read = [
        (group, _first_reading(group) if time.monotonic() < deadline else None)
        for group in places.values()
    ]
    with suppress(LddError), store.write(optional=True) as db:
        at = add_delivery(db, route, characters, lesson_ids, conversation)
        for group, reading in read:
            lesson, root, finding = group[0]
            blank = Catch("", at, route, lesson.id, "", finding.path, conversation=conversation)
            blank = blank._replace(trigger=_trigger_digest(lesson), root=str(root))
            _add_catches(db, blank, [each.finding for each in group], reading)


def add_delivery(
    db: Db, route: str, characters: int, lesson_ids: Iterable[str], conversation: str = ""
) -> str:
    """`record`, for a caller that is writing anyway. Gives the time."""
    at, told = timestamp(), json.dumps(Counter(lesson_ids))
    row = random_id("t"), at, route, characters, told, conversation
    db.execute("INSERT INTO deliveries VALUES (?, ?, ?, ?, ?, ?, 0)", row)
    return at


def record_judged(store: Store, judged: Iterable[tuple[Lesson, "Finding", bool]]) -> None:
    """Findings that a skeptic upheld or dismissed. Judging one again replaces its verdict."""
    if not store.exists():
        return
    with suppress(LddError), store.write() as db:
        for lesson, finding, upheld in judged:
            text, path = shown_line(finding.text), finding.path
            id_ = f"j_{checksum(ascii((path, text))):x} {lesson.id}"
            catch = Catch(id_, timestamp(), "review", lesson.id, text, path, finding.line)
            outcome = UPHELD if upheld else DISMISSED
            insert_catch(db, catch._replace(outcome=outcome, trigger=_trigger_digest(lesson)), True)


def record_cut_offs(store: Store, reasons: Iterable[tuple[Lesson, str]]) -> None:
    """Triggers that a hook could not run, for `doctor` to name."""
    rows = [(each.id, timestamp(), clean(why), _trigger_digest(each)) for each, why in reasons]
    if rows and store.project.folder.is_dir():
        with suppress(LddError), store.write(optional=True) as db:
            db.executemany("REPLACE INTO cut_offs VALUES (?, ?, ?, ?)", rows)


def cut_offs_among(db: Db, lessons: Iterable[Lesson]) -> dict[str, str]:
    """Why a hook could not run a lesson's trigger, unless the trigger was edited since."""
    by_id = {lesson.id: lesson for lesson in lessons}
    return {
        id_: inline(reason, 200)
        for id_, reason, trigger in db.execute("SELECT lesson_id, reason, trigger FROM cut_offs")
        if id_ in by_id and is_current(trigger, by_id[id_])
    }


def record_resent(store: Store, conversation: str, fired: Iterable[Lesson]) -> None:
    """A command fires these lessons, so their refusals earlier in the turn were not heeded.

    Call it before `record`, which opens new catches.
    """
    rows = [(_if_it_stands(each), conversation, each.id) for each in fired]
    with suppress(LddError):
        if rows and store.exists():
            with store.write(optional=True) as db:
                db.executemany(
                    "UPDATE catches SET outcome = ?, copies = copies + 1 "
                    "WHERE conversation = ? AND lesson_id = ? AND path = '' AND root != ''",
                    rows,
                )


def judge(store: Store, lessons: Mapping[str, Lesson], ended: str | None = None) -> None:
    """Look again at the catches that are open: all, or those of a conversation whose turn `ended`.

    A refused command is heeded if the turn ends and no other has fired its lesson.
    """
    with suppress(LddError):
        if not store.exists():
            return
        with store.read() as db:
            still_open = _open_catches(db)
        places: dict[tuple[str, str, str], list[Catch]] = {}
        changed = []
        for catch in still_open:
            lesson = lessons.get(catch.lesson_id)
            if not catch.path and catch.conversation == ended:
                outcome = MENDED if catch.copies == 1 else catch.outcome
                changed.append((outcome, "", catch.id))
            elif (
                catch.path and catch.copies and lesson and catch.trigger == _trigger_digest(lesson)
            ):
                places.setdefault((lesson.id, catch.root, catch.path), []).append(catch)
        roots = {str(each.root) for each in store.project.worktrees()} if places else set()
        deadline = time.monotonic() + _COUNTING_SECONDS
        for (lesson_id, root, _), catches in reversed(places.items()):
            is_due = ended is None or any(each.conversation == ended for each in catches)
            if is_due and root in roots and time.monotonic() < deadline:
                changed += [
                    (outcome, "" if outcome == MENDED else root, catch.id)
                    for catch, outcome in _outcomes(catches, lessons[lesson_id])
                    if outcome != catch.outcome
                ]
        if changed:
            with store.write(optional=True) as db:
                db.executemany("UPDATE catches SET outcome = ?, root = ? WHERE id = ?", changed)


def insert_catch(db: Db, catch: Catch, overwrite: bool = False) -> bool:
    """False if it is there already."""
    marks = ", ".join("?" * len(catch))
    query = f"INSERT OR {'REPLACE' if overwrite else 'IGNORE'} INTO catches VALUES ({marks})"
    # A file's name need not be valid Unicode, which SQLite requires.
    values = [clean(each) if isinstance(each, str) else each for each in catch]
    return bool(db.execute(query, values).rowcount)


def select_catches(db: Db, clauses: str, parameters: Sequence[object] = ()) -> list[Catch]:
    return list(map(Catch._make, db.execute(f"SELECT * FROM catches {clauses}", parameters)))


def timestamp(seconds: float | None = None) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def _trigger_digest(lesson: Lesson) -> str:
    parts = (lesson.when, lesson.unless), (lesson.paths, lesson.reads)
    return " ".join(f"{checksum(ascii(part)):x}" for part in parts)


def is_current(digest: str, lesson: Lesson) -> bool:
    """Whether the trigger is unchanged. Format 4's digests covered only the patterns."""
    return _trigger_digest(lesson).startswith(digest)


class _Reading(NamedTuple):
    offending: Counter[str]
    complying: int = 0


def _open_catches(db: Db, condition: str = "true", *parameters: str) -> list[Catch]:
    clauses = f"WHERE at >= ? AND root != '' AND {condition} ORDER BY at, rowid"
    return select_catches(db, clauses, (timestamp(time.time() - _OPEN_FOR), *parameters))


def _add_catches(db: Db, blank: Catch, found: list["Finding"], reading: _Reading | None) -> None:
    """Those of one lesson's findings, in one file or command, that are not open catches already."""
    from difflib import get_close_matches

    place = blank.lesson_id, clean(blank.root), clean(blank.path), blank.trigger
    known = _open_catches(db, "(lesson_id, root, path, trigger) = (?, ?, ?, ?)", *place)
    if not blank.path:
        if all(each.conversation != blank.conversation for each in known):
            text = shown_line(found[0].text)
            insert_catch(db, blank._replace(id=random_id("t"), text=text, copies=1))
        return
    offending, complying = reading or _Reading(Counter())
    gone = {each.text: each for each in known if reading and not offending[each.text]}
    lines: dict[str, list[int]] = {}
    for finding in found:
        lines.setdefault(shown_line(finding.text), []).append(finding.line)
    new = []
    for text, numbers in lines.items():
        same = [each.copies for each in known if each.text == text]
        added = max(len(numbers) - len(same), offending[text] - max(same, default=offending[text]))
        for index, number in enumerate(numbers[::-1][:added]):
            copies = max(offending[text] - index, 0)
            alike = get_close_matches(text, list(gone), 1, _REWORDED)
            catch = gone.pop(alike[0]) if alike else blank._replace(id=random_id("t"))
            new.append(catch._replace(text=text, line=number, copies=copies, complying=complying))
    standing = sum(0 < each.copies <= offending[each.text] for each in known + new)
    for catch in reversed(new):
        insert_catch(db, catch._replace(others=offending.total() - standing), overwrite=True)


def _outcomes(catches: list[Catch], lesson: Lesson) -> Iterator[tuple[Catch, str]]:
    """Of one lesson's open catches in one file, oldest first."""
    latest = catches[-1]
    now = _read(lesson, Path(latest.root), latest.path, hidden=bool(latest.complying))
    if now is None:
        return
    gone = [each for each in catches if now.offending[each.text] < each.copies]
    # An offending line that nothing accounts for is one of those, reworded.
    reworded = now.offending.total() - latest.others - (len(catches) - len(gone))
    mended = catches if now.complying > latest.complying else gone[max(reworded, 0) :]
    for catch in catches:
        yield catch, MENDED if catch in mended else _if_it_stands(lesson)


def _if_it_stands(lesson: Lesson) -> str:
    # A trigger that is not proven may fire on right code too, so its line staying proves nothing.
    return KEPT if lesson.proven else UNKNOWN


def _first_reading(group: list[Flagged]) -> _Reading | None:
    lesson, root, finding = group[0]
    reading = _read(lesson, root, finding.path) if finding.path else None
    if reading and not reading.offending and lesson.unless:
        return _read(lesson, root, finding.path, hidden=True)
    return reading


def _read(lesson: Lesson, root: Path, name: str, *, hidden: bool = False) -> _Reading | None:
    """The whole file, or None if it cannot be read. With `hidden`, `unless` is counted apart."""
    # Imported late: most texts that are counted flag no line.
    from ldd_mcp.lessons.triggers.firing import fires
    from ldd_mcp.lessons.triggers.patterns import CutOff, InvalidPattern, Searchable

    if not lesson.when or (text := text_on_disk(root / name)) is None:
        return None
    try:
        # A waiver mends nothing, and cannot name a trigger that has no id.
        trigger = replace(lesson, id="", unless="" if hidden else lesson.unless)
        found = fires(trigger, new_file(name, text))
        complying = Searchable(split_lines(text)).matches(lesson.unless) if hidden else []
    except (CutOff, InvalidPattern):
        return None
    return _Reading(Counter(shown_line(each.text) for each in found), len(complying))
