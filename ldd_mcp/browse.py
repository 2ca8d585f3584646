"""Finding and showing anything that has an id."""

from ldd_mcp.chain import record_format
from ldd_mcp.chain import report as chain_report
from ldd_mcp.debate import report as debate_report
from ldd_mcp.dialogue import report as dialogue_report
from ldd_mcp.errors import LddError
from ldd_mcp.lessons import storage as lesson_storage
from ldd_mcp.lessons.describe import labelled_fields
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.sources import find as find_lesson
from ldd_mcp.project import Project
from ldd_mcp.runs import report as run_report
from ldd_mcp.runs import storage as run_storage
from ldd_mcp.runs.run import Run
from ldd_mcp.store import records
from ldd_mcp.store.database import Db
from ldd_mcp.store.records import Record
from ldd_mcp.text import clean, escape_markdown, one_line, pluralize, printable, quoted
from ldd_mcp.workspace import Workspace

Item = Record | Lesson | Run
#: Fields of a lesson that hold code, which is shown as typed.
_CODE = ("When", "Unless", "Bad", "Good", "Must pass")


def markdown(workspace: Workspace, item_id: str) -> str:
    with workspace.store.read() as db:
        item = find(db, workspace.project, item_id)
        if isinstance(item, Lesson):
            return _lesson_markdown(item, lesson_storage.sources_of(db, item.id))
    if item is None:
        raise unknown_id(item_id)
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
        rows += [
            (r.at, r.id, "run", run_report.state(r), r.command_line)
            for r in run_storage.newest(db, limit)
        ]
    return [
        f"{item_id}  {at[:10]}  {kind:<8}  {state:<10}  {one_line(title, 70)}"
        for at, item_id, kind, state, title in sorted(rows, reverse=True)[:limit]
    ]


def find(db: Db, project: Project, item_id: str) -> Item | None:
    item_id = clean(item_id).strip()
    return (
        records.find(db, item_id)
        or find_lesson(db, project, item_id)
        or run_storage.find(db, item_id)
    )


def unknown_id(item_id: str) -> LddError:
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
