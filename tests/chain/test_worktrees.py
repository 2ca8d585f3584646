"""A chain is verified where its work is, and against a report newer than that work."""

import os
import time

import pytest

from tests.support.chains import open_chain, step
from tests.support.client import cli, connect
from tests.support.runs import CHECK, commit, git, run

PASSING = '<testsuite><testcase name="a"/></testsuite>'
FAILING = '<testsuite><testcase name="a"><failure/></testcase></testsuite>'


@pytest.fixture(params=["../linked", "trees/linked"])
def linked(request, root, workspace):
    """A worktree in which the check fails, while it passes in the main one."""
    commit(root, {"value.txt": "2", ".gitignore": "trees/\n"})
    workspace.checks["tests"] = " ".join(CHECK)
    git(root, "worktree", "add", "-q", request.param)
    (root / request.param / "value.txt").write_text("1")
    return (root / request.param).resolve()


async def working_on(agent, path):
    chain_id = await open_chain(agent, files=[str(path)])
    await step(agent, chain_id)
    return chain_id


async def test_checks_reports_and_runs_resolve_there(root, workspace, linked):
    async with connect(workspace) as agent:
        chain_id = await working_on(agent, linked / "value.txt")
        (root / "report.xml").write_text(PASSING)
        (linked / "report.xml").write_text(FAILING)
        for wrong_place in (
            {"junit_report": str(root / "report.xml")},
            {"run": run(root, CHECK).id},
        ):
            assert str(linked) in await agent.refused(
                "log_outcome", chain_id=chain_id, **wrong_place
            )
        for source in (
            {"check": "tests"},
            {"junit_report": "report.xml"},
            {"run": run(linked, CHECK).id},
        ):
            assert not (await agent.call("log_outcome", chain_id=chain_id, **source))["correct"]
    assert "- Files: value.txt\n" in cli(root, "show", chain_id).output


async def test_a_worktree_that_is_gone_is_not_replaced_by_another(root, workspace, linked):
    async with connect(workspace) as agent:
        chain_id = await working_on(agent, linked / "value.txt")
        git(root, "worktree", "remove", "--force", linked)
        assert "gone" in await agent.refused("log_outcome", chain_id=chain_id, check="tests")


async def test_a_relative_path_that_was_edited_only_elsewhere_is_refused(workspace, linked):
    async with connect(workspace) as agent:
        chain_id = await working_on(agent, "value.txt")
        os.utime(linked / "value.txt", (time.time() + 5,) * 2)
        assert str(linked) in await agent.refused("log_outcome", chain_id=chain_id, check="tests")


async def test_a_report_older_than_the_last_step_is_refused(root, workspace):
    async with connect(workspace) as agent:
        chain_id = await open_chain(agent)
        (root / "report.xml").write_text(PASSING)
        # File times are coarse, so the step has to come clearly later.
        time.sleep(0.1)
        await step(agent, chain_id)
        refusal = await agent.refused("log_outcome", chain_id=chain_id, junit_report="report.xml")
    assert "older than the work" in refusal


async def test_a_check_that_fails_in_a_bare_environment_says_so(workspace, monkeypatch):
    for name in os.environ.keys() - {"PATH", "HOME"}:
        monkeypatch.delenv(name)
    workspace.checks["tests"] = 'test -n "$DJANGO_SETTINGS_MODULE"'
    async with connect(workspace) as agent:
        result = await agent.call("log_outcome", chain_id=await open_chain(agent), check="tests")
    assert "bare" in result["detail"]
