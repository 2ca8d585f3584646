"""Lessons from a file of JSON lines, each with the arguments of `log_lesson`."""

from dataclasses import dataclass, field

from ldd_mcp.errors import LddError, RuleViolation, StoreError
from ldd_mcp.jsonl import numbered_lines
from ldd_mcp.lessons.field_checks import read_given_task_type, read_scope
from ldd_mcp.lessons.lesson import BY_COMMAND, Lesson
from ldd_mcp.lessons.recording import Draft, Recorded, record
from ldd_mcp.lessons.team_file import REMARKS, as_object
from ldd_mcp.store.store import Store
from ldd_mcp.text import Json

# A line of the team file or of `lessons --json` is accepted too. Its id and counts are not used.
_KNOWN = {*vars(Lesson()), "lesson", "replaces", "candidate", "scope", "standing"}
_KNOWN |= {"revision", "restored", "was"}


@dataclass
class BulkResult:
    recorded: list[Recorded] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    unknown_fields: set[str] = field(default_factory=set)


def record_lines(store: Store, text: str, defaults: Json, *, timeout: float) -> BulkResult:
    """Only bad lines are skipped. Repeats merge, so a mended file can be given again whole."""
    result = BulkResult()
    # What was asked to stay personal does, whatever a line says.
    personal = {"scope": "user"} if defaults.get("scope") == "user" else {}
    for number, line in numbered_lines(text):
        if line.startswith(REMARKS):
            continue
        try:
            data = as_object(line)
            result.unknown_fields |= data.keys() - _KNOWN
            if data.get("retired") is not True:
                result.recorded.append(
                    record(store, as_draft(defaults | data | personal), timeout=timeout)
                )
        except StoreError:
            raise
        except LddError as error:
            result.faults.append(f"Line {number}, {error}")
    return result


def as_draft(data: Json) -> Draft:
    """A lesson that a person gave on the command line or in a file."""
    if not isinstance(replaces := data.get("replaces") or None, str | None):
        raise RuleViolation("replaces", "must be a lesson's id", "Correct it")
    names = {"lesson": "text", "candidate": "origin"}
    fields = data | {names[name]: data[name] for name in names if data.get(name) is not None}
    task_type = read_given_task_type(data.get("task_type"))
    return Draft(task_type, fields, BY_COMMAND, replaces, read_scope(data.get("scope")))
