"""Which checks ran on the files as they are, for the user and for a pull request."""

from pathlib import Path

from ldd_mcp.runs import file_roles
from ldd_mcp.runs.report import code_span
from ldd_mcp.runs.run import Run
from ldd_mcp.runs.standing import Present
from ldd_mcp.store.store import Store
from ldd_mcp.text import clip, printable

PASSED, NARROWED = "passed", "passed, but narrowed"
_GROUPS = (PASSED, "failed", NARROWED, "no verdict")
_SHOWN = 3


def is_code(path: str) -> bool:
    """Whether a change to this file calls for a receipt, and makes a check stale in it."""
    return not file_roles.is_prose(path)


def line(store: Store, root: Path) -> str:
    present = Present.of(store, root)
    parts = []
    for group, runs in grouped(present).items():
        more = f" and {len(runs) - _SHOWN} more" if len(runs) > _SHOWN else ""
        parts.append(f"{group}: {', '.join(map(named, runs[:_SHOWN]))}{more}")
    if parts:
        return "; ".join(parts)
    last = next((run for run in present.runs if run.is_check), None)
    since = last and present.stale_since(last, is_code)
    before = f" ({named(last)} ran before {since} changed)" if last and since else ""
    return f"no check ran on the files as they are{before}"


def grouped(present: Present) -> dict[str, list[Run]]:
    """Each check's newest run on the present content. A verdict goes before the lack of one."""
    newest: dict[str, Run] = {}
    for run in present.runs:
        known = newest.get(run.command_key)
        is_better = known is None or (known.passed is None and run.passed is not None)
        if run.is_check and is_better and not present.stale_since(run, is_code):
            newest[run.command_key] = run
    groups: dict[str, list[Run]] = {group: [] for group in _GROUPS}
    passed, failed, narrowed, unknown = groups.values()
    for run in newest.values():
        if run.passed:
            (narrowed if present.is_narrowed(run) else passed).append(run)
        else:
            (unknown if run.passed is None else failed).append(run)
    return {group: runs for group, runs in groups.items() if runs}


def named(run: Run, limit: int = 60) -> str:
    place = "" if run.folder == "." else f" in {clip(printable(run.folder), 40)}"
    return code_span(clip(printable(run.command_line), limit)) + place
