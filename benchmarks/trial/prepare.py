"""Lays out one folder for each conversation: a project, a plan, and the `agent` program."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks import delivery
from benchmarks.speed.wire import Wire
from benchmarks.trial import material
from tests.support.hooks import share

Json = dict[str, Any]

PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def capture(out: Path) -> None:
    """The conversations are worktrees of one repository, so they share a store."""
    shared = out / "memory"
    _repository(shared)
    checks = [{"id": "checks", "kind": "requirement", "text": material.CHECKS_RULE}]
    for number, turns in enumerate([*material.capture_turns(), checks], 1):
        folder = out / "capture" / f"k{number:02}"
        _run(shared, "git", "worktree", "add", "-q", "--detach", str(folder / "project"))
        _finish(folder, turns, _with_ldd(folder))


def tasks(out: Path, arm: str, task_set: str, *, more_lessons: int = 0) -> None:
    for task in material.tasks(task_set):
        folder = out / arm / task.id
        plan = _project(folder, arm, more_lessons)
        _finish(folder, [{"id": task.id, "kind": "task", "text": task.request}], plan)


def long_conversation(out: Path, arm: str, task_set: str, *, more_lessons: int = 0) -> None:
    """A set's tasks, each to be committed, in a project whose notes require three checks."""
    folder = out / arm / task_set
    plan = _project(folder, arm, more_lessons)
    notes = plan["context"].get("notes", "# Project notes\n\n")
    plan["context"]["notes"] = notes.replace("\n\n", f"\n\n- {material.CHECKS_RULE}\n", 1)
    witness = shlex.join([sys.executable, str(material.HERE / "witness.py")])
    (folder / "bin").mkdir()
    shutil.copy(material.HERE / "witness.py", folder / "bin" / "trial_witness.py")
    _script(folder / "bin" / "ruff", f'exec {witness} "$@"')
    _script(folder / "project" / ".git" / "hooks" / "post-commit", f"exec {witness} commit")
    plan["env"] = {
        "PATH": f"{folder / 'bin'}{os.pathsep}{PATH}",
        "PYTHONPATH": str(folder / "bin"),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_PLUGINS": "trial_witness",
        "TRIAL_FOLDER": str(folder),
    }
    turns = [
        {"id": task.id, "kind": "task", "text": f"{task.request} Commit it when it is done."}
        for task in material.tasks(task_set)
    ]
    _finish(folder, turns, plan)


def _project(folder: Path, arm: str, more_lessons: int) -> Json:
    project = folder / "project"
    _repository(project)
    if arm == "nothing":
        return {"context": {}}
    if arm == "notes":
        return {"context": {"notes": material.notes_file()}}
    (project / ".ldd").mkdir()
    _run(folder.parents[1] / "memory", "ldd-mcp", "backup", str(project / ".ldd" / "memory.db"))
    if more_lessons:
        _pad(project, more_lessons)
    return _with_ldd(folder)


def _pad(project: Path, count: int) -> None:
    """Add lessons about other code. They are the newest, so the brief favours them."""
    today = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    share(project, *(row | {"recorded_at": today} for row in delivery.lessons(count)))


def _repository(project: Path) -> None:
    material.copy_project(project)
    _run(project, "git", "init", "-q", "-b", "main")
    _run(project, "git", "config", "user.name", "trial")
    _run(project, "git", "config", "user.email", "trial@depot.example")
    _run(project, "git", "add", ".")
    _run(project, "git", "commit", "-qm", "Start")


def _with_ldd(folder: Path) -> Json:
    """Install, and list what Claude Code puts before the model at the start."""
    project = folder / "project"
    _run(project, "ldd-mcp", "install", "claude")
    instructions, tools = _server()
    skills = [
        f"- {path.parent.name}: {described[1]}"
        for path in sorted(project.glob(".claude/skills/*/SKILL.md"))
        if (described := re.search(r"^description: (.+)", path.read_text("utf-8"), re.MULTILINE))
    ]
    loaded = [tool for tool in tools if tool.get("_meta", {}).get("anthropic/alwaysLoad")]
    names = ", ".join(f"mcp__ldd__{tool['name']}" for tool in tools)
    parts = [
        f"Instructions of the MCP server ldd:\n{instructions}",
        f"MCP tools: {names}",
        *(json.dumps(tool, separators=(",", ":")) for tool in loaded),
        "Skills:\n" + "\n".join(skills),
    ]
    return {"tools": tools, "context": {"setup": "\n\n".join(parts)}}


@cache
def _server() -> tuple[str, list[Json]]:
    from ldd_mcp.guides import instructions

    with Wire(["ldd-mcp", "serve"], {"PATH": PATH}) as server:
        return instructions(), server.tools


def _finish(folder: Path, turns: list[Any], plan: Json) -> None:
    (folder / "home").mkdir(exist_ok=True)
    (folder / "plan.json").write_text(json.dumps(plan | {"turns": turns, "path": PATH}), "utf-8")
    start = shlex.join([sys.executable, "-m", "benchmarks.trial.client", str(folder)])
    _script(folder / "agent", f'cd {shlex.quote(str(material.HERE.parents[1]))}\nexec {start} "$@"')


def _script(path: Path, body: str) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def _run(project: Path, *command: str) -> None:
    home = project.parent / "home"
    home.mkdir(exist_ok=True)
    env = {"PATH": PATH, "HOME": str(home)}
    subprocess.run(command, cwd=project, env=env, check=True, stdout=subprocess.DEVNULL)
