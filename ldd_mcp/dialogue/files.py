"""Dialogues as files: saved as versioned JSON, loaded again, and exported as Markdown."""

import json
import re
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ldd_mcp.dialogue.report import markdown
from ldd_mcp.dialogue.service import from_record, load_record
from ldd_mcp.dialogue.state import Dialogue
from ldd_mcp.errors import LddError
from ldd_mcp.files import read_text, replacing
from ldd_mcp.store import records
from ldd_mcp.store.records import Record
from ldd_mcp.text import clean, map_strings
from ldd_mcp.workspace import Workspace

FORMAT, VERSION = "ldd-mcp dialogue", 1
_EXPORTED = "<!-- Exported by ldd-mcp socratic -->"
_ID = re.compile(r"s_[0-9a-f]{12}")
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
    record = _read(path)
    with workspace.store.write() as db:
        existing = records.find(db, record.id)
        if existing is None or existing.events != record.events:
            if existing or not _ID.fullmatch(record.id):
                record = replace(record, id=records.new_id("dialogue"))
            records.insert(db, record)
        return from_record(records.load(db, record.id, "dialogue"))


def _read(path: Path) -> Record:
    saved = _envelope(path)
    version = saved.get("version")
    if type(version) is int and version > VERSION:
        raise LddError(
            f"{path} has version {version}, and this release reads {VERSION}. Upgrade ldd-mcp."
        )
    if version != VERSION:
        raise LddError(f"{path} is damaged: it has no valid version. {_REPAIR}")
    try:
        record = TypeAdapter(Record).validate_python(saved.get("dialogue"))
        for at in (record.opened_at, record.updated_at, *(event.at for event in record.events)):
            if datetime.fromisoformat(at).tzinfo is None:
                raise ValueError("a time has no zone")
        state = from_record(record).state
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(["dialogue", *map(str, fault["loc"])])
        raise LddError(f"{path} is damaged at {where}: {fault['msg']}. {_REPAIR}") from error
    except ValueError as error:
        raise LddError(f"{path} is damaged: one of its times is not valid. {_REPAIR}") from error
    except LddError as error:
        raise LddError(f"{path}: {error}") from error
    return replace(record, state=state, task_type=None)


def _envelope(path: Path) -> dict[str, Any]:
    if path.exists() and not path.is_file():
        raise LddError(f"{path} is not a file. {_REPAIR}")
    try:
        saved = json.loads(read_text(path))
        # The store takes no NaN, and JSON's reader lets it in.
        json.dumps(saved, allow_nan=False)
        saved = map_strings(saved, clean)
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
