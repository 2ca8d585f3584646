"""Dialogues as files: saved as versioned JSON, read again, and exported as Markdown."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ldd_mcp.dialogue.record_format import from_record
from ldd_mcp.dialogue.report import markdown
from ldd_mcp.dialogue.service import load_record, restore
from ldd_mcp.dialogue.state import Dialogue
from ldd_mcp.errors import LddError
from ldd_mcp.files import read_text, replacing
from ldd_mcp.store.codec import ShapeError, decode
from ldd_mcp.store.records import Record, new_id
from ldd_mcp.transfer.validate import checked_record, is_valid_id, sanitize_json
from ldd_mcp.workspace import Workspace

FORMAT, VERSION = "ldd-mcp dialogue", 1
_EXPORTED = "<!-- Exported by ldd-mcp socratic -->"
_REPAIR = "Load a file that /save wrote."


def save(workspace: Workspace, dialogue_id: str, path: Path) -> None:
    record = load_record(workspace, dialogue_id)
    saved = {"format": FORMAT, "version": VERSION, "dialogue": asdict(record)}
    with replacing(path, is_ours=_is_saved) as stream:
        stream.write(json.dumps(saved, indent=2, ensure_ascii=False) + "\n")


def export(workspace: Workspace, dialogue_id: str, path: Path) -> None:
    text = markdown(load_record(workspace, dialogue_id))
    with replacing(path, is_ours=_is_exported) as stream:
        stream.write(f"{text}\n{_EXPORTED}\n")


def load(workspace: Workspace, path: Path) -> Dialogue:
    """The dialogue as it was saved. If the store's has changed since, this is a copy beside it."""
    saved = _envelope(path)
    version = saved.get("version")
    if type(version) is int and version > VERSION:
        raise LddError(
            f"{path} has version {version}, and this release reads {VERSION}. Upgrade ldd-mcp."
        )
    if version != VERSION:
        raise LddError(f"{path} is damaged: it has no valid version. {_REPAIR}")
    try:
        record = checked_record(asdict(_repaired(sanitize_json(saved.get("dialogue")))))
    except (LddError, ShapeError) as error:
        raise LddError(f"{path} is damaged: {str(error).rstrip('.')}. {_REPAIR}") from error
    return restore(workspace, record)


def _repaired(saved: Any) -> Record:
    """People edit these files. Added keys are dropped, and the id and state need not be right."""
    record = decode(Record, saved, strict=True)
    if record.kind != "dialogue":
        raise LddError(f"it holds a {record.kind}, not a dialogue")
    record_id = record.id if is_valid_id(record) else new_id("dialogue")
    return replace(record, id=record_id, state=from_record(record).state)


def _envelope(path: Path) -> dict[str, Any]:
    if path.exists() and not path.is_file():
        raise LddError(f"{path} is not a file. {_REPAIR}")
    try:
        saved = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise LddError(f"{path} is damaged: it is not valid JSON ({error}). {_REPAIR}") from error
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise LddError(f"{path} is not a saved dialogue. {_REPAIR}")
    return saved


def _is_saved(path: Path) -> bool:
    try:
        return _envelope(path).get("version") == VERSION
    except LddError:
        return False


def _is_exported(path: Path) -> bool:
    return path.read_bytes().rstrip().endswith(_EXPORTED.encode())
