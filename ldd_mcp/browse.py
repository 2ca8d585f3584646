"""Showing or forgetting anything that has an id."""

from dataclasses import dataclass, field
from pathlib import Path

from ldd_mcp.calibration import storage as calibration
from ldd_mcp.chain import record_format
from ldd_mcp.chain import report as chain_report
from ldd_mcp.chain import storage as chains
from ldd_mcp.debate import report as debate_report
from ldd_mcp.dialogue import report as dialogue_report
from ldd_mcp.errors import LddError
from ldd_mcp.lessons import storage as lessons
from ldd_mcp.lessons.deliveries import log as deliveries
from ldd_mcp.lessons.describe import labelled_fields
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.runs import report as run_report
from ldd_mcp.runs import storage as runs
from ldd_mcp.runs.run import Run
from ldd_mcp.store import copies, records, retries
from ldd_mcp.store.database import Db
from ldd_mcp.store.errors import Damaged
from ldd_mcp.store.read_only import read_file
from ldd_mcp.store.records import Record
from ldd_mcp.store.scratch import editing_backup
from ldd_mcp.store.store import Store
from ldd_mcp.text import clean, escape_markdown, one_line, pluralize, printable, quoted
from ldd_mcp.workspace import Workspace

_Item = Record | Lesson | Run
#: Fields of a lesson that hold code, which is shown as typed.
_CODE = ("When", "Unless", "Bad", "Good")


@dataclass
class Forgotten:
    kind: str
    still_in: list[str] = field(default_factory=list)
    """Ids of other records and runs that hold some of its text."""


def markdown(workspace: Workspace, item_id: str) -> str:
    with workspace.lessons.read() as db:
        item = _find(db, item_id)
        if isinstance(item, Lesson):
            return _lesson_markdown(item, lessons.sources_of(db, item.id))
    if item is None:
        raise _unknown(item_id)
    if isinstance(item, Run):
        return run_report.markdown(item)
    if item.kind == "chain":
        return chain_report.markdown(record_format.from_record(item))
    return debate_report.markdown(item) if item.kind == "debate" else dialogue_report.markdown(item)


def recent(workspace: Workspace, limit: int) -> list[str]:
    """A line for each of the newest chains, debates, dialogues and runs."""
    with workspace.store.read() as db:
        rows = [
            (row["opened_at"], row["id"], row["kind"], row["state"], row["title"])
            for row in records.newest(db, limit)
        ]
        rows += [(r.at, r.id, "run", r.ending, r.command_line) for r in runs.newest(db, limit)]
    return [
        f"{item_id}  {at[:10]}  {kind:<8}  {state:<10}  {one_line(title, 70)}"
        for at, item_id, kind, state, title in sorted(rows, reverse=True)[:limit]
    ]


def forget(workspace: Workspace, item_id: str) -> Forgotten:
    """Remove it from recall, statistics and the disk, the automatic copies included."""
    found = []
    with workspace.lessons.read() as db:
        in_store = _find(db, item_id) is not None
    if in_store:
        workspace.lessons.update()
        found.append(_forget_in(workspace.store, item_id))
    for path in copies.lost_copies(workspace.project):
        if _copy_holds(path, item_id):
            with editing_backup(path) as scratch:
                found.append(_forget_in(scratch, item_id))
    if not found:
        raise _unknown(item_id)
    still_in = dict.fromkeys(other for each in found for other in each.still_in)
    return Forgotten(found[0].kind, list(still_in))


def _copy_holds(path: Path, item_id: str) -> bool:
    try:
        with read_file(path, 0) as db:
            return _find(db, item_id) is not None
    except Damaged:
        return False


def _forget_in(store: Store, item_id: str) -> Forgotten:
    with store.write() as db:
        item = _find(db, item_id)
        if item is None:
            raise _unknown(item_id)
        query = "SELECT lesson_id FROM lesson_sightings WHERE chain_id = ?"
        affected = [item.id, *(lesson_id for (lesson_id,) in db.execute(query, (item.id,)))]
        forgotten = _delete(db, item)
        retries.drop_saved_results(db)
        if not isinstance(item, Run):
            lessons.purge(db)
        gone = {each for each in affected if lessons.get(db, each) is None}
    deliveries.forget(store.project, gone)
    calibration.catch_up(store)
    store.scrub()
    return forgotten


def _delete(db: Db, item: _Item) -> Forgotten:
    if isinstance(item, Lesson):
        sources = lessons.sources_of(db, item.id)
        lessons.delete(db, item.id)
        return Forgotten("lesson", sources)
    if isinstance(item, Run):
        citing = runs.cited_by(db, item.id)
        runs.delete(db, item.id)
        return Forgotten("run", citing)
    query = "SELECT run_id FROM run_citations WHERE record_id = ? ORDER BY run_id"
    cited = [run_id for (run_id,) in db.execute(query, (item.id,))]
    if item.kind == "chain":
        chains.remove(db, record_format.from_record(item))
    else:
        records.delete(db, item.id)
    return Forgotten(item.kind, cited)


def _find(db: Db, item_id: str) -> _Item | None:
    item_id = clean(item_id).strip()
    return records.find(db, item_id) or lessons.get(db, item_id) or runs.find(db, item_id)


def _unknown(item_id: str) -> LddError:
    return LddError(
        f"Nothing in this project has the id {quoted(clean(item_id), 40)}. "
        "`ldd-mcp show` and `ldd-mcp lessons` list the ids."
    )


def _lesson_markdown(lesson: Lesson, sources: list[str]) -> str:
    heading = [
        f"# Lesson {lesson.id}{' (retired)' if lesson.retired else ''}",
        "",
        f"{'standing' if lesson.standing else lesson.task_type} · {lesson.provenance()} · "
        f"seen {pluralize(lesson.seen, 'time')} · "
        f"as a primer, confirmed {lesson.confirmed} and refuted {lesson.refuted}",
        "",
    ]
    fields = [("Lesson", lesson.text), *labelled_fields(lesson), ("Taught by", ", ".join(sources))]
    bullets = [f"- {label}: {_field_markdown(label, text)}" for label, text in fields if text]
    return "\n".join([*map(escape_markdown, heading), *bullets]) + "\n"


def _field_markdown(label: str, text: str) -> str:
    if label not in _CODE:
        return escape_markdown(one_line(text))
    return " ".join(run_report.code_span(line) for line in printable(text).splitlines() if line)
