"""Deleting anything that has an id, with all that was derived from it."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from ldd_mcp.browse import Item, find, unknown_id
from ldd_mcp.calibration import storage as calibration_storage
from ldd_mcp.chain import record_format
from ldd_mcp.chain import storage as chain_storage
from ldd_mcp.lessons import personal, team_file
from ldd_mcp.lessons import storage as lesson_storage
from ldd_mcp.lessons.deliveries import transfer as deliveries
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.project import Project
from ldd_mcp.runs import storage as run_storage
from ldd_mcp.runs.run import Run
from ldd_mcp.store import copies, records
from ldd_mcp.store.backup import editing_backup
from ldd_mcp.store.database import Damaged, Db, read_file
from ldd_mcp.store.store import Store
from ldd_mcp.workspace import Workspace


@dataclass
class Forgotten:
    kind: str
    still_in: list[str] = field(default_factory=list)
    """Ids of other records and runs that hold some of its text."""
    in_team_file: bool = False


def forget(workspace: Workspace, item_id: str) -> Forgotten:
    """Remove it from recall, statistics and the disk, the automatic copies included."""
    found = []
    with workspace.store.read() as db:
        item = find(db, workspace.project, item_id)
    if isinstance(item, Lesson) and item.scope == "user":
        with personal.locked(workspace.project):
            personal.remove(workspace.project, item.id)
        if workspace.store.exists():
            with workspace.store.write() as db:
                deliveries.forget(db, {item.id})
            workspace.store.scrub()
        return Forgotten("lesson")
    if item is not None:
        found.append(_forget_in(workspace.store, item_id))
    for path in copies.lost_copies(workspace.project):
        if _copy_holds(path, workspace.project, item_id):
            with editing_backup(path, workspace.project) as scratch:
                found.append(_forget_in(scratch, item_id))
    if not found:
        raise unknown_id(item_id)
    still_in = dict.fromkeys(other for each in found for other in each.still_in)
    return replace(found[0], still_in=list(still_in))


def _copy_holds(path: Path, project: Project, item_id: str) -> bool:
    try:
        with read_file(path, 0) as db:
            return find(db, project, item_id) is not None
    except Damaged:
        return False


def _forget_in(store: Store, item_id: str) -> Forgotten:
    with store.write() as db:
        item = find(db, store.project, item_id)
        if item is None:
            raise unknown_id(item_id)
        affected = [item.id, *lesson_storage.taught_by(db, item.id)]
        forgotten = _delete(db, store.project, item)
        records.drop_saved_results(db)
        if not isinstance(item, Run):
            lesson_storage.purge(db)
        gone = {each for each in affected if find(db, store.project, each) is None}
        deliveries.forget(db, gone)
    forgotten.in_team_file = not gone.isdisjoint(
        team_file.read(store.project.team_lessons_path).lines
    )
    calibration_storage.catch_up(store)
    store.scrub()
    return forgotten


def _delete(db: Db, project: Project, item: Item) -> Forgotten:
    if isinstance(item, Lesson):
        sources = lesson_storage.sources_of(db, item.id)
        lesson_storage.delete(db, project, item.id)
        return Forgotten("lesson", sources)
    if isinstance(item, Run):
        citing = run_storage.cited_by(db, item.id)
        run_storage.delete(db, item.id)
        return Forgotten("run", citing)
    query = "SELECT run_id FROM run_citations WHERE record_id = ? ORDER BY run_id"
    cited = [run_id for (run_id,) in db.execute(query, (item.id,))]
    if item.kind == "chain":
        chain_storage.remove(db, record_format.from_record(item))
    else:
        records.delete(db, item.id)
    return Forgotten(item.kind, cited)
