"""Showing or forgetting anything that has an id."""

from ldd_mcp.chain import record_format
from ldd_mcp.chain import report as chain_report
from ldd_mcp.chain import storage as chains
from ldd_mcp.debate import report as debate_report
from ldd_mcp.dialogue import report as dialogue_report
from ldd_mcp.errors import LddError
from ldd_mcp.lessons import storage as lessons
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.store import records
from ldd_mcp.store.records import Record
from ldd_mcp.store.store import Db
from ldd_mcp.text import clean, escape_markdown, one_line, pluralize, quoted
from ldd_mcp.workspace import Workspace


def markdown(workspace: Workspace, item_id: str) -> str:
    workspace.recaller.take_in_team_file()
    with workspace.store.read() as db:
        item = _find(db, item_id)
    if isinstance(item, Lesson):
        return _lesson_markdown(item)
    if item.kind == "chain":
        return chain_report.markdown(record_format.from_record(item))
    return debate_report.markdown(item) if item.kind == "debate" else dialogue_report.markdown(item)


def forget(workspace: Workspace, item_id: str) -> str:
    """Remove a record or a lesson from recall, statistics and the disk. Gives its kind."""
    workspace.recaller.take_in_team_file()
    with workspace.store.read() as db:
        _find(db, item_id)
    with workspace.store.write() as db:
        item = _find(db, item_id)
        if isinstance(item, Lesson):
            lessons.delete(db, item.id)
        elif item.kind == "chain":
            chains.remove(db, record_format.from_record(item))
        else:
            records.delete(db, item.id)
        records.drop_replays(db)
        lessons.purge(db)
    workspace.store.scrub()
    return "lesson" if isinstance(item, Lesson) else item.kind


def _find(db: Db, item_id: str) -> Record | Lesson:
    item_id = clean(item_id).strip()
    item = records.find(db, item_id) or lessons.get(db, item_id)
    if item is None:
        raise LddError(
            f"Nothing in this project has the id {quoted(item_id, 40)}. "
            "`ldd-mcp show` and `ldd-mcp lessons` list the ids."
        )
    return item


def _lesson_markdown(lesson: Lesson) -> str:
    lines = [
        f"# Lesson {lesson.id}{' (retired)' if lesson.retired else ''}",
        "",
        f"{lesson.task_type} · seen {pluralize(lesson.seen, 'time')} · "
        f"as a primer, confirmed {lesson.confirmed} and refuted {lesson.refuted}",
        "",
        *chain_report.bullets(
            Thesis=lesson.thesis,
            Lesson=lesson.text,
            Failure_mode=lesson.failure_mode,
            Files=", ".join(lesson.files),
        ),
    ]
    return escape_markdown("\n".join(lines)) + "\n"


def recent(workspace: Workspace, limit: int) -> list[str]:
    """A line for each of the newest chains, debates and dialogues."""
    with workspace.store.read() as db:
        rows = records.newest(db, limit)
    return [
        f"{row['id']}  {row['opened_at'][:10]}  {row['kind']:<8}  {row['state']:<10}  "
        + one_line(row["title"], 70)
        for row in rows
    ]
