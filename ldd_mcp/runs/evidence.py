"""Whether a stored run can decide an outcome now."""

from pathlib import Path

from ldd_mcp.diff.trees import Trees
from ldd_mcp.errors import RuleViolation
from ldd_mcp.git import GitError
from ldd_mcp.project import Project
from ldd_mcp.runs import artifacts, fixes, storage
from ldd_mcp.runs.run import Run
from ldd_mcp.store.database import Db
from ldd_mcp.store.store import Store

_RUNS_OF_A_LINE = 20
_RUN_AGAIN = 'Run it again, with no pipe, and give "last" or the new id'


def require_verdict(run: Run, field: str = "run") -> None:
    if run.no_verdict:
        raise RuleViolation(field, f"there is no verdict, as it {run.no_verdict}", _RUN_AGAIN)


def id_of(db: Db, name: str, root: Path, field: str = "run") -> str:
    """The id that a call means. `last` is the newest run in the work tree at `root`."""
    if name.lower() != "last":
        return name
    runs = storage.in_worktree(db, root, _RUNS_OF_A_LINE)
    if not runs:
        raise RuleViolation(field, f"no run has been seen in {root}", storage.RUN_FIRST)
    # Of one line's checks, a failure speaks first, and then the tests.
    line = (run for run in runs if run.at == runs[0].at)
    return min(line, key=lambda r: (r.passed is not False, "tests" not in r.kinds)).id


def current(project: Project, store: Store, name: str, root: Path) -> Run:
    """The run, with its proof as things stand. Refused if its work tree has changed since."""
    storage.take_in_cached(store)
    with store.read() as db:
        run = storage.load(db, id_of(db, name, root))
        require_verdict(run)
        run = fixes.reconsider(run, fixes.history(db, run))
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
