"""Noting when the agent is at work, which is how its changes are told from the user's.

This runs no git, so it costs a project that has no lessons yet next to nothing.
"""

from __future__ import annotations

from ldd_mcp.hooks.conversation import NEW

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path

    from ldd_mcp.hooks.call import HookCall
    from ldd_mcp.hooks.conversation import State
    from ldd_mcp.project import Project


def reflog_path(project: Project) -> Path | None:
    folder = project.own_git_folder
    return folder / "logs" / "HEAD" if folder else None


def begin(call: HookCall, state: State, phase: str = NEW) -> None:
    """The user has had the work tree to themselves until now."""
    if not state.turns and (reflog := reflog_path(call.project)):
        size = reflog.stat().st_size if reflog.exists() else 0
        state.reflog_sizes[str(call.project.root)] = size
    state.open_turn(call.now)
    state.phase = phase


def note_work(call: HookCall, state: State) -> None:
    if not state.turns:
        begin(call, state)
    state.extend_turn(call.now)


def snapshot(call: HookCall) -> None:
    """Note the user's own changes, if any trigger could fire on them."""

    def take() -> None:
        if call.triggered_on("edit"):
            from ldd_mcp.hooks.own_work import take_snapshot

            take_snapshot(call)

    call.after_reply.append(take)
