"""Making runs of the checks in a line that an agent typed, each on the content that it saw."""

import shlex
import time
from collections.abc import Collection
from pathlib import Path

from ldd_mcp import shell
from ldd_mcp.clients.client import CommandResult
from ldd_mcp.diff.trees import Tree
from ldd_mcp.project import Project
from ldd_mcp.runners.output import report_named_by
from ldd_mcp.runs import checkout, lines, storage
from ldd_mcp.runs.lines import Check
from ldd_mcp.runs.run import Run
from ldd_mcp.runs.watch import Seen, as_shown, tree_of
from ldd_mcp.store.store import Store
from ldd_mcp.text import Json

_READ_OUTPUT = 65_536
_GIT_SECONDS = 3.0
_MAX_CHECKS = 20


def before(project: Project, line: str, cwd: Path, required: Collection[str] = ()) -> Json | None:
    """What `after` needs, or None if the line holds no check. `required` are `must_pass` lines."""
    roots = {root for _, root in _checks(project, line, cwd, required)}
    found = {str(root): tree_of(root, _GIT_SECONDS)[0] for root in roots}
    trees = {root: tree.id if tree else None for root, tree in found.items()}
    return {"at": time.time(), "trees": trees} if trees else None


def after(
    store: Store,
    result: CommandResult,
    cwd: Path,
    start: Json,
    required: Collection[str],
    max_runs: int,
) -> list[Run]:
    """`cwd` is as it was before the command."""
    # The hook before a command need not load these.
    from ldd_mcp.runs.endings import Ending, endings
    from ldd_mcp.runs.recording import record

    line = shell.parse(result.command)
    placed = _checks(store.project, result.command, cwd, required)
    checks = [check for check, _ in placed]
    output, seconds = result.output, max(time.time() - start["at"], 0)
    if is_huge := len(output) > _READ_OUTPUT:
        # The first word may be half of a secret, which masking would not recognise.
        output = output[-_READ_OUTPUT:].partition("\n")[2]
    output = as_shown(output)
    if result.background:
        ended = {c.command.index: Ending(unknown="ran in the background") for c in checks}
    else:
        ended = endings(
            line, checks, result.status, output, cut=result.cut or is_huge, seconds=seconds
        )
    now = {root: tree_of(root, _GIT_SECONDS) for root in {root for _, root in placed}}
    runs = []
    with storage.opened(store) as holder:
        for check, root in placed:
            command, ending = check.command, ended.get(check.command.index)
            folder = command.folder_from(cwd)
            if ending is None or folder is None or not folder.is_dir():
                continue
            old, (new, fault) = start["trees"].get(str(root)), now[root]
            content = _content(line, checks, check, Tree(old), new) if old and new else None
            unknown = ending.unknown
            if new and not content:
                unknown = unknown or "ran in a line whose other commands may have changed the files"
            seen_on, left = content or (new, new)
            words, report = command.words, report_named_by(command.words)
            seen = Seen(
                ("sh", "-c", f"! {shlex.join(words)}") if command.negated else words,
                root,
                folder.resolve(),
                ending.status,
                output,
                seen_on,
                left,
                started=start["at"],
                seconds=seconds,
                commit=checkout.commit(root),
                cut_short=unknown,
                tree_fault=fault,
                report=folder / report if report else None,
                shown=ending.shown,
                partial=ending.partial or len(checks) > 1,
                is_required=check.is_required,
                environment=command.environment,
            )
            runs.append(record(holder, seen, max_runs=max_runs))
    return runs


def _checks(
    project: Project, line: str, cwd: Path, required: Collection[str]
) -> list[tuple[Check, Path]]:
    """Those inside the project, each with its work tree. `ldd-mcp run` records its own."""
    found = lines.checks_in(shell.parse(line), cwd.resolve(), required)
    own = (
        each
        for each in found
        if not {"ldd-mcp", "ldd_mcp"} & {each.command.program, *each.command.words[1:3]}
    )
    placed = ((check, project.worktree_of(check.what.folder)) for check in own)
    return [(check, holder.root) for check, holder in placed if holder][:_MAX_CHECKS]


def _content(
    line: shell.Line, checks: list[Check], check: Check, before: Tree, after: Tree
) -> tuple[Tree, Tree] | None:
    """The trees before and after one check, if those around its line can tell."""
    piped = {c.index for each in checks for c in lines.pipe_after(line, each.command)}
    writers = {c.index for c in line.commands if c.index not in piped and lines.may_write(c)}
    index, what = check.command.index, check.what
    if before.id == after.id:
        # Only an edit that was then undone, as by `git stash`, could be hidden.
        writers -= {each.command.index for each in checks}
    earlier, later = any(i < index for i in writers), any(i > index for i in writers)
    # A script of the project's may be a formatter.
    rewrites = what.rewrites or not what.kinds or (what.starts_others and what.kinds == ("lint",))
    if later and (earlier or (what.rewrites and before.id != after.id)):
        return None
    if later:
        return before, before
    return (after, after) if earlier or rewrites else (before, after)
