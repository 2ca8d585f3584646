"""Dialogues as files: saved as versioned JSON, read again, and exported as Markdown."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ldd_mcp.dialogue.report import markdown
from ldd_mcp.dialogue.service import load_record
from ldd_mcp.errors import LddError
from ldd_mcp.files import read_text, replacing
from ldd_mcp.workspace import Workspace

FORMAT, VERSION = "ldd-mcp dialogue", 1
_EXPORTED = "<!-- Exported by ldd-mcp socratic -->"
REPAIR = "Load a file that /save wrote."


def save(workspace: Workspace, dialogue_id: str, path: Path) -> None:
    record = load_record(workspace, dialogue_id)
    saved = {"format": FORMAT, "version": VERSION, "dialogue": asdict(record)}
    with replacing(path, is_ours=_is_saved) as stream:
        stream.write(json.dumps(saved, indent=2, ensure_ascii=False) + "\n")


def export(workspace: Workspace, dialogue_id: str, path: Path) -> None:
    text = markdown(load_record(workspace, dialogue_id))
    with replacing(path, is_ours=_is_exported) as stream:
        stream.write(f"{text}\n{_EXPORTED}\n")


def read(path: Path) -> Any:
    """The record in a saved file, as JSON that has yet to be validated."""
    saved = _envelope(path)
    version = saved.get("version")
    if type(version) is int and version > VERSION:
        raise LddError(
            f"{path} has version {version}, and this release reads {VERSION}. Upgrade ldd-mcp."
        )
    if version != VERSION:
        raise LddError(f"{path} is damaged: it has no valid version. {REPAIR}")
    return saved.get("dialogue")


def _envelope(path: Path) -> dict[str, Any]:
    if path.exists() and not path.is_file():
        raise LddError(f"{path} is not a file. {REPAIR}")
    try:
        saved = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise LddError(f"{path} is damaged: it is not valid JSON ({error}). {REPAIR}") from error
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise LddError(f"{path} is not a saved dialogue. {REPAIR}")
    return saved


def _is_saved(path: Path) -> bool:
    try:
        return _envelope(path).get("version") == VERSION
    except LddError:
        return False


def _is_exported(path: Path) -> bool:
    return path.read_bytes().rstrip().endswith(_EXPORTED.encode())
