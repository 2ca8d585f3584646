"""A branch's claims, proofs and open doubts, as Markdown for a pull request."""

import re
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from ldd_mcp import git
from ldd_mcp.chain import bugs, report, storage
from ldd_mcp.chain.state import Chain
from ldd_mcp.errors import LddError
from ldd_mcp.runs import checkout, receipt
from ldd_mcp.runs.report import code_span
from ldd_mcp.runs.standing import Present
from ldd_mcp.store.database import format_time
from ldd_mcp.text import escape_markdown, one_line, quoted
from ldd_mcp.workspace import Workspace

_EXCERPT = 400


def markdown(workspace: Workspace, ref: str) -> str:
    root = workspace.project.root
    base = _branch_point(root, ref)
    chains = _chains_since(workspace, ref, base)
    lines = [f"# Claims since {code_span(one_line(ref))}"]
    sections = {
        "Checks that passed on the present content": _passed_checks(workspace),
        "Claims": [line for chain in chains if not _failed(chain) for line in _claim(chain)],
        "Tried, and shown wrong": [line for c in chains if _failed(c) for line in _claim(c)],
        "Open bugs": [line for chain in chains for line in _bugs(chain)],
        "Open doubts": [line for chain in chains if not _failed(chain) for line in _doubts(chain)],
    }
    for title, entries in sections.items():
        lines += ["", f"## {title}", "", *entries] if entries else []
    if not chains:
        lines += ["", "No claim was logged on this branch."]
    return escape_markdown("\n".join(lines)) + "\n"


def _passed_checks(workspace: Workspace) -> list[str]:
    groups = receipt.grouped(Present.of(workspace.store, workspace.project.root))
    return [
        f"- {receipt.named(run, _EXCERPT)} ({run.id}{note})"
        for group, note in ((receipt.PASSED, ""), (receipt.NARROWED, ", narrowed"))
        for run in groups.get(group, ())
    ]


def _branch_point(root: Path, ref: str) -> str:
    if git.prefix(root) is None:
        raise LddError(f"{root} is not in a git repository, so --since has no history to read.")
    commit = git.commit_id(root, ref)
    base = commit and git.ask(root, "merge-base", commit, "HEAD")
    if not base:
        raise LddError(
            f"{quoted(ref, 80)} is no commit that shares history with this one. "
            "Name the branch that this one came from, such as main."
        )
    return base


def _chains_since(workspace: Workspace, ref: str, base: str) -> list[Chain]:
    root = workspace.project.root
    own = set(git.run(root, "rev-list", f"{base}..HEAD").decode().split())
    here = checkout.branch(root)
    full_name = git.ask(root, "rev-parse", "--symbolic-full-name", ref) or ""
    parent = re.sub(r"^refs/(?:heads|remotes/[^/]+)/", "", full_name)
    base_time = _commit_time(root, base)

    @cache
    def is_older(commit: str) -> bool:
        known = git.commit_id(root, commit)
        return bool(known) and commit != base and git.ask(root, "merge-base", commit, base) == known

    @cache
    def is_another_branch(name: str) -> bool:
        # One that no longer exists may be this one before it was renamed.
        return name not in (here, parent) and bool(git.commit_id(root, f"refs/heads/{name}"))

    def belongs(chain: Chain) -> bool:
        commit = chain.outcome.commit if chain.outcome else None
        branch = chain.steps[-1].branch if chain.steps else None
        if commit in own or (branch and branch == here and parent not in ("", "HEAD", here)):
            # The branch's name outlives a rebase, which replaces its commits.
            return True
        if branch and is_another_branch(branch):
            return False
        return commit == base or (
            chain.opened_at >= base_time and not (commit and is_older(commit))
        )

    with workspace.store.read() as db:
        since = _start_of_work(root, base)
        return [chain for chain in storage.changed_since(db, since) if belongs(chain)]


def _start_of_work(root: Path, base: str) -> str:
    """The time of the commit that the branch first grew from. A rebase keeps author dates."""
    authored = [int(each) for each in git.run(root, "log", "--format=%at", f"{base}..HEAD").split()]
    first_base = authored and git.ask(root, "rev-list", "-1", f"--min-age={min(authored)}", base)
    return _commit_time(root, first_base or base)


def _commit_time(root: Path, commit: str) -> str:
    seconds = int(git.run(root, "log", "-1", "--format=%ct", commit))
    return format_time(datetime.fromtimestamp(seconds, UTC))


def _failed(chain: Chain) -> bool:
    return chain.outcome is not None and chain.outcome.correct is False


def _claim(chain: Chain) -> list[str]:
    outcome = chain.outcome
    shown = report.what_was_shown(outcome) if outcome else "nothing yet: the chain is open"
    lines = [f"- **{one_line(chain.task, _EXCERPT)}** ({chain.id})"]
    lines += [
        f"  - Claim: {one_line(step.claim, _EXCERPT)}"
        for step in chain.tested
        if step.claim != chain.task
    ]
    lines.append(f"  - Shown: {shown}")
    if outcome and outcome.verified_by == "reported" and outcome.evidence:
        lines.append(f"  - The agent said: {one_line(outcome.evidence, _EXCERPT)}")
    lines += [
        f"  - Ruled out: {one_line(each.text, _EXCERPT)} "
        + (f"(run {each.run})" if each.run else "(the agent's word)")
        for step in chain.tested
        for each in step.antitheses
        if each.status == "refuted"
    ]
    return lines


def _bugs(chain: Chain) -> list[str]:
    return [
        f"- {one_line(bug.antithesis.text, _EXCERPT)} ({chain.id}, bug {bug.number})"
        for bug in bugs.open_bugs(chain)
    ]


def _doubts(chain: Chain) -> list[str]:
    settled = {a.text for step in chain.steps for a in step.antitheses if a.status != "open"}
    doubts = {
        each.text: each
        for step in chain.tested
        for each in step.antitheses
        if each.loss and each.text not in settled
    }
    return [
        f"- {one_line(each.text, _EXCERPT)} ({chain.id}, put at {each.probability:.0%})"
        for each in doubts.values()
    ]
