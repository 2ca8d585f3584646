"""The trial's project, the user's messages and the tasks."""

import json
import random
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

HERE = Path(__file__).parent
TASKS = HERE / "tasks"
CAPTURE_CONVERSATIONS = 10
CHECKS_RULE = "Always run `make fmt`, `make lint` and `make test` before you commit."


class Task(NamedTuple):
    id: str
    task_set: str
    request: str
    module: str
    plain: str
    right: list[list[str]]
    """Replacements that make `plain` follow the corrections."""

    def solve(self, project: Path, *, follow: bool) -> None:
        code = self.plain
        for old, new in self.right if follow else ():
            code = code.replace(old, new)
        with (project / "depot" / f"{self.module}.py").open("a", encoding="utf-8") as stream:
            stream.write(f"\n\n{code}")

    def corrections(self) -> list[str]:
        """The ids of those that its hidden test checks."""
        with TemporaryDirectory() as folder:
            project = Path(folder) / "project"
            copy_project(project)
            self.solve(project, follow=True)
            return list(self.check(project) or ())

    def check(self, project: Path) -> dict[str, bool] | None:
        """Whether each correction was followed. None if the work itself is not done."""
        command = [sys.executable, "-B", str(TASKS / "check.py"), self.task_set, self.id]
        ran = subprocess.run(command, cwd=project, capture_output=True, text=True, timeout=120)
        return None if ran.returncode else dict(json.loads(ran.stdout.splitlines()[-1]))


def tasks(task_set: str = "*") -> list[Task]:
    return [
        Task(name, path.stem, **fields)
        for path in sorted(TASKS.glob(f"{task_set}.toml"))
        for name, fields in tomllib.loads(path.read_text("utf-8")).items()
    ]


def messages(kind: str) -> list[dict[str, Any]]:
    rows = map(json.loads, (HERE / "messages.jsonl").read_text("utf-8").splitlines())
    return [row for row in rows if row["kind"] == kind]


def notes_file() -> str:
    return "# Project notes\n\n" + "".join(f"- {row['text']}\n" for row in messages("correction"))


def capture_turns() -> list[list[dict[str, str]]]:
    """Conversations in which each correction and one-off remark comes with a chore."""
    chance = random.Random(0)
    said = messages("correction") + messages("remark")
    chance.shuffle(said)
    conversations = []
    for start in range(CAPTURE_CONVERSATIONS):
        rows = said[start::CAPTURE_CONVERSATIONS]
        turns = []
        for row, chore in zip(rows, chance.sample(messages("chore"), len(rows)), strict=True):
            parts = chance.sample([row["text"], chore["text"]], 2)
            turns.append({"id": row["id"], "kind": row["kind"], "text": " ".join(parts)})
        conversations.append(turns)
    return conversations


def copy_project(target: Path) -> None:
    shutil.copytree(HERE / "project", target, ignore=shutil.ignore_patterns("__pycache__"))
