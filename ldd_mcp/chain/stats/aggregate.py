"""Rebuilding the statistics, and writing them to a file for other programs."""

import json
from pathlib import Path

from ldd_mcp import files
from ldd_mcp.chain import storage as chains
from ldd_mcp.chain.moves import HealthArguments
from ldd_mcp.chain.stats.health import health
from ldd_mcp.errors import LddError
from ldd_mcp.workspace import Workspace

SUMMARY_NAME = "cot_memory.json"

_FORMAT = "ldd-mcp/statistics"
_CALIBRATION = ("reported", "mae", "drift_warning", "brier", "brier_raw", "verdict", "agents")


def aggregate(workspace: Workspace, path: Path | None = None) -> tuple[Path, int]:
    """Gives the file written and the number of chains."""
    if path is None:
        path = workspace.project.private_file(SUMMARY_NAME)
    with files.replacing(path, is_ours=is_summary) as stream:
        count = 0
        if workspace.store.exists():
            with workspace.store.write() as db:
                count = chains.rebuild(db)
        cards = health(workspace, HealthArguments(), whole=True)["task_types"]
        by_type = {card["task_type"]: card for card in cards}
        summary = {
            "format": _FORMAT,
            "version": 1,
            "chains": count,
            "step_effectiveness_by_type": {k: v["step_effectiveness"] for k, v in by_type.items()},
            "common_failure_modes": {k: v["common_failure_modes"] for k, v in by_type.items()},
            "calibration": {
                name: {"n": card["predictions"]} | {key: card[key] for key in _CALIBRATION}
                for name, card in by_type.items()
            },
        }
        stream.write(json.dumps(summary, indent=2, ensure_ascii=False) + "\n")
    return path, count


def is_summary(path: Path) -> bool:
    """Whether we wrote this file. The `ldd_trace` tool uses the same name."""
    try:
        summary = json.loads(files.read_text(path))
    except (LddError, ValueError, RecursionError):
        return False
    return isinstance(summary, dict) and summary.get("format") == _FORMAT
