"""A lesson as a row of the `lessons` table."""

import json
from functools import lru_cache
from typing import Any

from ldd_mcp.lessons.lesson import Lesson, from_json
from ldd_mcp.text import compact_json

#: `details` is a JSON object of all other fields, so a new field needs no migration.
STORED = (
    "id, task_type, thesis, text, failure_mode, files, seen, confirmed, refuted, retired, details"
)
#: What `as_lesson` reads.
COLUMNS = f"""{STORED}, CASE
    WHEN (SELECT json_type(body, '$.added') FROM lesson_curation AS c WHERE c.id = lessons.id)
        IS NOT NULL THEN 'recorded'
    WHEN EXISTS (SELECT 1 FROM lesson_sightings WHERE lesson_id = lessons.id AND state = 'live')
        THEN 'chain'
    ELSE 'team' END"""
_NAMES = STORED.split(", ")


def as_row(lesson: Lesson) -> tuple[Any, ...]:
    details = {name: value for name, value in lesson.filled_in().items() if name not in _NAMES}
    values = vars(lesson) | {"files": compact_json(lesson.files), "details": compact_json(details)}
    return tuple(values[name] for name in _NAMES)


# Each step of a chain reads again the lessons that its last primings showed.
@lru_cache(maxsize=64)
def as_lesson(row: tuple[Any, ...]) -> Lesson:
    values = dict(zip((*_NAMES, "source"), row, strict=True))
    values["files"] = () if values["files"] == "[]" else tuple(json.loads(values["files"]))
    values["retired"] = bool(values["retired"])
    details = values.pop("details")
    return Lesson(**values, **({} if details == "{}" else from_json(json.loads(details))))
