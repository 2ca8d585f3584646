"""The checks that git's own hooks will run on a commit or push, so that the agent need not."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ldd_mcp import git, shell
from ldd_mcp.clients.fields import object_at, objects_at
from ldd_mcp.errors import LddError
from ldd_mcp.files import read_text
from ldd_mcp.project import shared_git_folder_of
from ldd_mcp.requirements.attempts import Attempt, arguments_of
from ldd_mcp.runners.table import PUBLISHED_HOOKS


def gating_commands(attempt: Attempt) -> list[shell.Command]:
    """The commands that must pass, at the work tree's top, for git to go ahead."""
    top = attempt.top
    hook = _hooks_folder(top) / f"pre-{attempt.before}"
    if attempt.command.program != "git" or _is_skipped(attempt) or not os.access(hook, os.X_OK):
        return []
    commands = []
    with suppress(LddError):
        for line in map(shell.parse, _scripts(hook, top, attempt.command.environment)):
            commands += [
                line.commands[index] for index in sorted(line.passed_if_zero) if index >= 0
            ]
    return commands


def _hooks_folder(top: Path) -> Path:
    # The last value is ours: we run git with no hooks.
    named = (git.ask(top, "config", "--path", "--get-all", "core.hooksPath") or "").split("\n")[:-1]
    return top / named[-1] if named else (shared_git_folder_of(top) or top) / "hooks"


def _is_skipped(attempt: Attempt) -> bool:
    command = attempt.command
    return (
        arguments_of(command).has("--no-verify", "-n")
        or any("hookspath" in option.lower() for option in command.git_options)
        or any(_variable(command.environment, name) == "0" for name in ("HUSKY", "LEFTHOOK"))
    )


def _variable(environment: dict[str, str], name: str) -> str:
    return environment.get(name, os.environ.get(name, ""))


def _scripts(hook: Path, top: Path, environment: dict[str, str]) -> Iterator[str]:
    text = read_text(hook)
    if hook.parent.name == "_" or "husky.sh" in text:
        # Husky runs the project's script with `sh -e`.
        own = hook.parents[1] / hook.name if hook.parent.name == "_" else hook
        yield f"set -e\n{read_text(own)}"
    elif "pre-commit.com" in text:
        yield "pre-commit run"
        skipped = _variable(environment, "SKIP").split(",")
        yield from _of_pre_commit(_yaml(top / ".pre-commit-config.yaml"), hook.name, skipped)
    elif "lefthook" in text:
        for path in top.glob("*lefthook.y*ml"):
            yield from _of_lefthook(object_at(_yaml(path), hook.name))
    else:
        yield f"set -e\n{text}" if re.match(r"#!.* -\w*e", text) else text


def _of_pre_commit(config: dict[str, Any], stage: str, skipped: list[str]) -> Iterator[str]:
    for repository in objects_at(config, "repos"):
        for hook in objects_at(repository, "hooks"):
            stages = str(hook.get("stages") or config.get("default_stages") or stage)
            name = str(hook.get("id"))
            if stage.removeprefix("pre-") in stages and name not in skipped:
                yield str(hook.get("entry") or PUBLISHED_HOOKS.get(name, name))


def _of_lefthook(hook: dict[str, Any]) -> Iterator[str]:
    named = object_at(hook, "commands")
    for job in [*objects_at(hook, "jobs"), *(object_at(named, name) for name in named)]:
        if job.get("run") and not job.get("skip"):
            command = re.sub(r"\{\w*files\}", "", str(job["run"]))
            yield f"cd {job['root']} && {command}" if job.get("root") else command


def _yaml(path: Path) -> dict[str, Any]:
    import yaml

    try:
        config = yaml.safe_load(read_text(path))
    except yaml.YAMLError:
        return {}
    return config if isinstance(config, dict) else {}
