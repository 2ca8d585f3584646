"""The /load command's work: a saved dialogue is repaired, and then checked as an import is."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ldd_mcp.dialogue import files, record_format, service
from ldd_mcp.dialogue.state import Dialogue
from ldd_mcp.errors import LddError
from ldd_mcp.store import records
from ldd_mcp.store.records import Record
from ldd_mcp.transfer.validate import checked_record, is_valid_id, sanitize_json, typed
from ldd_mcp.workspace import Workspace


def load(workspace: Workspace, path: Path) -> Dialogue:
    """The dialogue as it was saved. If the store's has changed since, this is a copy beside it."""
    saved = files.read(path)
    try:
        record = checked_record(asdict(_repaired(sanitize_json(saved))))
    except LddError as error:
        raise LddError(f"{path} is damaged: {str(error).rstrip('.')}. {files.REPAIR}") from error
    return service.restore(workspace, record)


def _repaired(saved: Any) -> Record:
    """People edit these files. Added keys are dropped, and the id and state need not be right."""
    record = typed(Record, saved, allow_unknown=True)
    if record.kind != "dialogue":
        raise LddError(f"it holds a {record.kind}, not a dialogue")
    state = record_format.from_record(record).state
    record_id = record.id if is_valid_id(record) else records.new_id("dialogue")
    return replace(record, id=record_id, state=state)
