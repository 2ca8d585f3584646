"""The /load command's work: a saved dialogue goes through the same checks as an import."""

from pathlib import Path

from ldd_mcp.dialogue import files, service
from ldd_mcp.dialogue.state import Dialogue
from ldd_mcp.errors import LddError
from ldd_mcp.transfer.validate import checked_record, sanitize_json
from ldd_mcp.workspace import Workspace


def load(workspace: Workspace, path: Path) -> Dialogue:
    """The dialogue as it was saved. If the store's has changed since, this is a copy beside it."""
    saved = files.read(path)
    try:
        record = checked_record(sanitize_json(saved))
    except LddError as error:
        raise LddError(f"{path} is damaged: {str(error).rstrip('.')}. {files.REPAIR}") from error
    if record.kind != "dialogue":
        raise LddError(f"{path} holds a {record.kind}, not a dialogue. {files.REPAIR}")
    return service.restore(workspace, record)
