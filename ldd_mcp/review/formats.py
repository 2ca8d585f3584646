"""A review as text for a person, JSON, GitHub's annotations, or SARIF.

GitHub and SARIF name files from the repository's top, so they take the project's `prefix` in it.
"""

import json
from collections.abc import Iterator
from urllib.parse import quote

from ldd_mcp import __version__
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.triggers.firing import Finding
from ldd_mcp.masking.mask import mask
from ldd_mcp.review.service import ReviewResult
from ldd_mcp.text import Json, clean, one_line, pluralize, printable

_LINE_SHOWN = 160
_TITLE = 120
_SARIF_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_MESSAGE_ESCAPES = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_MESSAGE = str.maketrans(_MESSAGE_ESCAPES)
_IN_PROPERTY = str.maketrans(_MESSAGE_ESCAPES | {":": "%3A", ",": "%2C"})


def as_text(review: ReviewResult) -> Iterator[str]:
    """Lines that begin `path:line:`, which editors and terminals turn into links."""
    for finding in review.findings:
        lesson = review.lessons[finding.lesson_id]
        # A name with a line break or an escape code is shown as a JSON string.
        path = finding.path if finding.path.isprintable() else json.dumps(finding.path)
        yield f"{path}:{finding.line}: {lesson.severity} {lesson.id}: {_rule(lesson)}"
        if line := one_line(mask(printable(finding.text)), _LINE_SHOWN):
            yield f"    | {line}"
    if not review.lessons:
        yield "No lesson has a trigger yet. Add one with `ldd-mcp lessons add --when PATTERN`."
        return
    scope = f"{pluralize(len(review.lessons), 'trigger')} on {pluralize(review.files, 'file')}"
    if not review.findings:
        yield f"No findings ({scope})."
        return
    blocking = sum(map(review.blocks, review.findings))
    yield f"\n{pluralize(len(review.findings), 'finding')}, {blocking:,} blocking ({scope})."
    yield "To keep a line as it is, add a comment to it: ldd: allow LESSON_ID"


def as_json(review: ReviewResult) -> Json:
    findings = [
        {
            "lesson_id": finding.lesson_id,
            "path": clean(finding.path),
            "line": finding.line,
            "severity": (lesson := review.lessons[finding.lesson_id]).severity,
            "lesson": lesson.text or lesson.thesis,
        }
        for finding in review.findings
    ]
    return {"findings": findings} | ({"warnings": review.warnings} if review.warnings else {})


def as_github(review: ReviewResult, prefix: str) -> Iterator[str]:
    """Workflow commands. GitHub shows only the first few, so those that block come first."""
    for finding in sorted(review.findings, key=review.blocks, reverse=True):
        path = (prefix + finding.path).translate(_IN_PROPERTY)
        place = f"file={path},line={finding.line},title=Lesson {finding.lesson_id}"
        message = _rule(review.lessons[finding.lesson_id]).translate(_IN_MESSAGE)
        yield f"::{'error' if review.blocks(finding) else 'warning'} {place}::{message}"
    for warning in review.warnings:
        yield f"::notice title=ldd-mcp::{one_line(warning).translate(_IN_MESSAGE)}"


def as_sarif(review: ReviewResult, prefix: str) -> Json:
    fired = dict.fromkeys(finding.lesson_id for finding in review.findings)
    rule_index = {lesson_id: index for index, lesson_id in enumerate(fired)}
    rules = [_sarif_rule(review.lessons[lesson_id]) for lesson_id in fired]
    notices = [{"level": "warning", "message": _sarif_message(w)} for w in review.warnings]
    run = {
        "tool": {"driver": {"name": "ldd-mcp", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notices}],
        "results": [
            {
                "ruleId": finding.lesson_id,
                "ruleIndex": rule_index[finding.lesson_id],
                "level": _sarif_level(review.lessons[finding.lesson_id]),
                "message": _sarif_message(_rule(review.lessons[finding.lesson_id])),
                "locations": [_sarif_location(finding, prefix)],
            }
            for finding in review.findings
        ],
    }
    return {"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(lesson: Lesson) -> str:
    return one_line(printable(lesson.text or lesson.thesis))


def _sarif_rule(lesson: Lesson) -> Json:
    return {
        "id": lesson.id,
        "shortDescription": _sarif_message(one_line(_rule(lesson), _TITLE)),
        "fullDescription": _sarif_message(_rule(lesson)),
        "help": {"text": f"To keep a line as it is, add a comment to it: ldd: allow {lesson.id}"},
        "defaultConfiguration": {"level": _sarif_level(lesson)},
    }


def _sarif_level(lesson: Lesson) -> str:
    return "error" if lesson.severity == "block" else "warning"


def _sarif_message(text: str) -> Json:
    # SARIF reads `[text](target)` in a message as a link.
    return {"text": text.replace("](", "] (")}


def _sarif_location(finding: Finding, prefix: str) -> Json:
    uri = quote(prefix + finding.path, errors="surrogateescape")
    return {
        "physicalLocation": {
            "artifactLocation": {"uri": uri, "uriBaseId": "%SRCROOT%"},
            "region": {"startLine": max(finding.line, 1)},
        }
    }
