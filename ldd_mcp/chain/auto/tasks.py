"""Tasks with known answers, and files of them."""

import json
from pathlib import Path

from pydantic import Field

from ldd_mcp.arguments import Arguments, Label, Text, Verbatim
from ldd_mcp.errors import LddError, RuleViolation
from ldd_mcp.files import read_text
from ldd_mcp.text import pluralize
from ldd_mcp.verify import answers

_FAULTS_SHOWN = 10


class Task(Arguments):
    task: Text
    task_type: Label
    ground_truth: Verbatim = Field(repr=False)


def read_task(values: dict[str, object]) -> Task:
    task = Task.parse(values)
    # Check the ground truth now, so that no tokens are spent on a task that cannot be judged.
    answers.compare("x", task.ground_truth)
    return task


def read_tasks(path: Path, task_type: str | None) -> dict[int, Task]:
    """The tasks of a JSON Lines file, by line. `task_type` serves the lines that name none."""
    tasks, faults = {}, []
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if line.strip():
            try:
                tasks[number] = _read_line(line, task_type)
            except LddError as error:
                faults.append(f"  line {number}: {error}")
    if faults:
        rest = len(faults) - _FAULTS_SHOWN
        raise LddError(
            "\n".join(
                [f"{path} has {pluralize(len(faults), 'bad line')}, so nothing was run."]
                + faults[:_FAULTS_SHOWN]
                + [f"  and {rest:,} more"] * (rest > 0)
            )
        )
    if not tasks:
        raise LddError(f"{path} holds no tasks. Write one JSON object a line.")
    return tasks


def _read_line(line: str, task_type: str | None) -> Task:
    try:
        # Numbers stay as they were written, since a float would round a long one.
        row = json.loads(line, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        row = None
    if not isinstance(row, dict):
        raise LddError("is not a JSON object. Write one a line, with task and ground_truth.")
    # Data sets carry other fields too.
    values = {name: row[name] for name in Task.model_fields if row.get(name) is not None}
    if isinstance(values.get("ground_truth"), bool):
        values["ground_truth"] = json.dumps(values["ground_truth"])
    if not values.setdefault("task_type", task_type):
        raise RuleViolation("task_type", "is required", "Add it, or pass --task-type")
    return read_task(values)
