"""Noting what an agent was told, and judging later whether a flagged line was mended.

A count is not worth a failure: where the store is busy or unusable, nothing here raises.
"""

import json
import time
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ldd_mcp import files
from ldd_mcp.diff.change import new_file, split_lines
from ldd_mcp.errors import LddError
from ldd_mcp.lessons.lesson import Lesson, LessonFields
from ldd_mcp.lessons.quoting import inline
from ldd_mcp.lessons.triggers.firing import Finding, fires
from ldd_mcp.lessons.triggers.patterns import CutOff, InvalidPattern, Searchable
from ldd_mcp.masking.mask import mask
from ldd_mcp.store.database import Db, random_id
from ldd_mcp.store.store import Store

#: What became of a flagged line or command. Only `mended` counts as heeded.
MENDED, KEPT, UNKNOWN = "mended", "kept", "unknown"

_LINE_SHOWN, _LINE_MASKED = 120, 2000
#: Each catch reads its file again, so one message has at most this many.
_CATCHES = 20
_JUDGING_SECONDS = 1.5
#: Seconds. A change to the file after this long says little about the lesson.
_OPEN_FOR = 3 * 24 * 3600


class Flagged(NamedTuple):
    lesson: Lesson
    root: Path
    finding: Finding


class Catch(NamedTuple):
    """A line or a command at which a lesson was told: a row of `catches`."""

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
    delivery_id: str = ""
    conversation: str = ""
    root: str = ""
    """The work tree. Empty if the catch cannot be judged."""
    trigger: str = ""
    """A digest of the trigger, since the counts below mean nothing for another one."""
    offending: int = 0
    """Lines of the file that matched `when` at the time."""
    copies: int = 0
    """How many of those read the same as the flagged one."""
    complying: int = 0
    """Lines of the file that matched `unless` at the time."""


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
    message = random_id("t"), timestamp(), route, characters, json.dumps(Counter(lesson_ids))
    catches = [
        _new_catch(route, each)._replace(delivery_id=message[0], conversation=conversation)
        for each in flagged[:_CATCHES]
    ]
    with suppress(LddError), store.write(optional=True) as db:
        db.execute("INSERT INTO deliveries VALUES (?, ?, ?, ?, ?, ?, 0)", (*message, conversation))
        for catch in catches:
            insert_catch(db, catch)


def record_cut_offs(store: Store, reasons: Iterable[tuple[Lesson, str]]) -> None:
    """Triggers that a hook could not run, for `doctor` to name."""
    rows = [(each.id, timestamp(), storable(why), trigger_digest(each)) for each, why in reasons]
    if rows and store.project.folder.is_dir():
        with suppress(LddError), store.write(optional=True) as db:
            db.executemany("REPLACE INTO cut_offs VALUES (?, ?, ?, ?)", rows)


def cut_offs_among(db: Db, lessons: Iterable[Lesson]) -> dict[str, str]:
    """Why a hook could not run a lesson's trigger, unless the trigger was edited since."""
    by_id = {lesson.id: lesson for lesson in lessons}
    return {
        id_: inline(reason, 200)
        for id_, reason, trigger in db.execute("SELECT lesson_id, reason, trigger FROM cut_offs")
        if id_ in by_id and trigger == trigger_digest(by_id[id_])
    }


def record_resent(store: Store, conversation: str, fired: Iterable[Lesson]) -> None:
    """A command fires these lessons, so their refusals earlier in the turn were not heeded.

    Call it before `record`, which opens new catches.
    """
    # A trigger that is not proven may fire on a right command too.
    rows = [(KEPT if each.proven else UNKNOWN, conversation, each.id) for each in fired]
    if rows and store.exists():
        with suppress(LddError), store.write(optional=True) as db:
            db.executemany(
                "UPDATE catches SET outcome = ?, root = '' "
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
            still_open = select_catches(
                db,
                "WHERE at >= ? AND root != '' AND outcome != ? "
                "AND conversation = coalesce(?, conversation) ORDER BY at DESC",
                (timestamp(time.time() - _OPEN_FOR), MENDED, ended),
            )
        if not still_open:
            return
        roots = {str(worktree.root) for worktree in store.project.worktrees()}
        deadline = time.monotonic() + _JUDGING_SECONDS
        changed = []
        for catch in still_open:
            outcome, lesson = catch.outcome, lessons.get(catch.lesson_id)
            if not catch.path:
                outcome = outcome if ended is None else MENDED
            elif lesson and catch.root in roots and time.monotonic() < deadline:
                outcome = _outcome_now(catch, lesson)
            if outcome != catch.outcome:
                changed.append((outcome, outcome != MENDED, catch.id))
        if changed:
            with store.write(optional=True) as db:
                query = "UPDATE catches SET outcome = ?, root = iif(?, root, '') WHERE id = ?"
                db.executemany(query, changed)


def insert_catch(db: Db, catch: Catch) -> bool:
    """False if it is there already."""
    query = f"INSERT OR IGNORE INTO catches VALUES ({', '.join('?' * len(catch))})"
    values = [storable(each) if isinstance(each, str) else each for each in catch]
    return bool(db.execute(query, values).rowcount)


def select_catches(db: Db, clauses: str, parameters: Sequence[object] = ()) -> list[Catch]:
    return list(map(Catch._make, db.execute(f"SELECT * FROM catches {clauses}", parameters)))


def storable(text: str) -> str:
    """A file's name need not be valid Unicode, which SQLite requires."""
    return text.encode(errors="replace").decode()


def timestamp(seconds: float | None = None) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def trigger_digest(lesson: Lesson) -> str:
    return f"{zlib.crc32(ascii((lesson.when, lesson.unless)).encode()):x}"


def shown_line(text: str) -> str:
    # Masked before it is clipped, since part of a secret would no longer be recognised.
    return inline(mask(text[:_LINE_MASKED]), _LINE_SHOWN)


def _new_catch(route: str, flagged: Flagged) -> Catch:
    lesson, root, finding = flagged
    catch = Catch(random_id("t"), timestamp(), route, lesson.id, shown_line(finding.text))
    if not finding.path:
        return catch._replace(root=str(root))
    catch = catch._replace(path=finding.path, line=finding.line)
    measured = _measure(catch._replace(root=str(root), trigger=trigger_digest(lesson)), lesson)
    # A formatter may already have changed the line, and then there is nothing to compare with.
    return measured if measured and measured.copies else catch


def _outcome_now(then: Catch, lesson: Lesson) -> str:
    now = _measure(then, lesson) if then.trigger == trigger_digest(lesson) else None
    if now is None:
        return then.outcome
    line_gone = now.offending < then.offending and now.copies < then.copies
    if line_gone or now.complying > then.complying:
        return MENDED
    # A trigger that is not proven may fire on right code too, so its line staying proves nothing.
    return KEPT if lesson.proven else UNKNOWN


def _measure(catch: Catch, lesson: Lesson) -> Catch | None:
    """The catch with the counts that its file gives now. None if they cannot be known."""
    path = Path(catch.root, catch.path)
    try:
        if not lesson.when or not path.is_file() or path.stat().st_size > files.MAX_BYTES:
            return None
        text = files.decode(path.read_bytes())
        # An older line that matches `unless` would hide the flagged one, so it is counted apart.
        # A waiver mends nothing, and cannot name a trigger that has no id.
        trigger = LessonFields(**lesson.values() | {"unless": ""})
        offending = fires(trigger, new_file(catch.path, text))
        lines = Searchable(split_lines(text))
        complying = lines.matches(lesson.unless) if lesson.unless else []
    except (OSError, ValueError, CutOff, InvalidPattern):
        return None
    return catch._replace(
        offending=len(offending),
        copies=sum(shown_line(each.text) == catch.text for each in offending),
        complying=len(complying),
    )
