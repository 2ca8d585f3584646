"""Lays out one folder for each conversation: a project, a plan, and the `agent` program."""

import json
import os
import re
import shlex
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
_GIT = ("git", "-c", "user.name=trial", "-c", "user.email=trial@depot.example")


def capture(out: Path) -> None:
    """The conversations are worktrees of one repository, so they share a store."""
    shared = out / "memory"
    _repository(shared)
    for number, turns in enumerate(material.capture_turns(), 1):
        folder = out / "capture" / f"k{number:02}"
        _run(shared, *_GIT, "worktree", "add", "-q", "--detach", str(folder / "project"))
        _finish(folder, turns, _with_ldd(folder))


def tasks(out: Path, arm: str, task_set: str, *, more_lessons: int = 0) -> None:
    for task in material.tasks(task_set):
        folder = out / arm / task.id
        project = folder / "project"
        _repository(project)
        if arm == "nothing":
            plan: Json = {"context": {}}
        elif arm == "notes":
            plan = {"context": {"notes": material.notes_file()}}
        else:
            (project / ".ldd").mkdir()
            _run(out / "memory", "ldd-mcp", "backup", str(project / ".ldd" / "memory.db"))
            if more_lessons:
                _pad(project, more_lessons)
            plan = _with_ldd(folder)
        _finish(folder, [{"id": task.id, "kind": "task", "text": task.request}], plan)


def _pad(project: Path, count: int) -> None:
    """Add lessons about other code. They are the newest, so the brief favours them."""
    today = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    share(project, *(row | {"recorded_at": today} for row in delivery.lessons(count)))


def _repository(project: Path) -> None:
    material.copy_project(project)
    _run(project, *_GIT, "init", "-q", "-b", "main")
    _run(project, *_GIT, "add", ".")
    _run(project, *_GIT, "commit", "-qm", "Start")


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
    program = folder / "agent"
    program.write_text(
        f'#!/bin/sh\ncd {shlex.quote(str(material.HERE.parents[1]))}\nexec {start} "$@"\n'
    )
    program.chmod(0o755)


def _run(project: Path, *command: str) -> None:
    home = project.parent / "home"
    home.mkdir(exist_ok=True)
    env = {"PATH": PATH, "HOME": str(home)}
    subprocess.run(command, cwd=project, env=env, check=True, stdout=subprocess.DEVNULL)
