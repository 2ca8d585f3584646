"""Whether a stored run can decide an outcome now."""

from pathlib import Path

from ldd_mcp.diff.trees import Trees
from ldd_mcp.errors import RuleViolation
from ldd_mcp.git import GitError
from ldd_mcp.project import Project
from ldd_mcp.runs import artifacts, fixes, storage
from ldd_mcp.runs.run import Run
from ldd_mcp.store.store import Store

_RUN_AGAIN = "Run the command again with `ldd-mcp run`, and give the new id"


def require_verdict(run: Run, field: str = "run") -> None:
    if run.no_verdict:
        raise RuleViolation(field, f"there is no verdict, as it {run.no_verdict}", _RUN_AGAIN)


def current(project: Project, store: Store, run_id: str) -> Run:
    """The run, with its proof as things stand. Refused if its work tree has changed since."""
    with store.read() as db:
        run = storage.load(db, run_id)
        require_verdict(run)
        run = fixes.reconsider(run, storage.history(db, run.command_key))
    if run.edited:
        raise RuleViolation("run", f"{', '.join(run.edited)} changed while it ran", _RUN_AGAIN)
    if run.fingerprint is None:
        return run
    root = Path(run.worktree)
    # An imported run may name any folder.
    is_ours = any(each.root == root for each in project.worktrees())
    try:
        if not (trees := Trees.of(root) if is_ours else None):
            rule = f"its work tree {root} is gone from this project"
            raise RuleViolation("run", rule, _RUN_AGAIN)
        with store.read() as db:
            known = artifacts.load(db, trees.top)
        now = artifacts.fingerprint(known, trees, trees.now(), up_to=run.at)
    except (GitError, OSError) as error:
        rule = f"its work tree cannot be read ({str(error).rstrip('.')})"
        raise RuleViolation("run", rule, _RUN_AGAIN) from error
    if now != run.fingerprint:
        rule = "it is stale: the work tree's content has changed since it ran"
        raise RuleViolation("run", rule, _RUN_AGAIN)
    return run
