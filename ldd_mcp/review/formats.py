"""A review as text for a person, JSON, GitHub's annotations, or SARIF.

GitHub and SARIF name files from the repository's top, so they take the project's `prefix` in it.
"""

from collections.abc import Iterator
from urllib.parse import quote

from ldd_mcp import __version__
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.triggers.firing import Finding
from ldd_mcp.masking.mask import mask
from ldd_mcp.review.excerpt import shown_path
from ldd_mcp.review.service import ReviewResult, is_applied
from ldd_mcp.text import MAX_TEXT, Json, clean, one_line, pluralize, printable

_LINE_SHOWN = 160
_TITLE = 120
# The most that GitHub takes of SARIF.
_DESCRIPTION, _RESULTS = 1024, 25_000
_SARIF_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_MESSAGE_ESCAPES = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_MESSAGE = str.maketrans(_MESSAGE_ESCAPES)
_IN_PROPERTY = str.maketrans(_MESSAGE_ESCAPES | {":": "%3A", ",": "%2C"})


def as_text(review: ReviewResult) -> Iterator[str]:
    """Lines that begin `path:line:`, which editors and terminals turn into links."""
    for finding in review.findings:
        lesson = review.lessons[finding.lesson_id]
        place = f"{shown_path(finding.path)}:{finding.line}"
        yield f"{place}: {lesson.severity} {shown_path(lesson.id)}: {_rule(lesson)}"
        if line := one_line(mask(printable(finding.text)), _LINE_SHOWN):
            yield f"    | {line}"
        if why := review.why(finding):
            yield f"    Skeptic: {why}"
    triggers = sum(map(is_applied, review.lessons.values()))
    if not (triggers or review.judgement or review.unchecked):
        yield "No lesson has a trigger yet. Add one with `ldd-mcp lessons add --when PATTERN`."
        return
    scope = f"{pluralize(triggers, 'trigger')} on {pluralize(review.files, 'file')}"
    if judgement := review.judgement:
        scope += f"; the skeptic read {pluralize(judgement.rules, 'rule')}"
        scope += f" and dismissed {pluralize(len(judgement.dismissed), 'warning')}"
    end = ", but not everything was checked." if review.unchecked else "."
    if not review.findings:
        yield f"No findings ({scope}){end}"
        return
    blocking = sum(map(review.blocks, review.findings))
    yield f"\n{pluralize(len(review.findings), 'finding')}, {blocking:,} blocking ({scope}){end}"
    if any(finding.text for finding in review.findings):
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
        | ({"why": why} if (why := review.why(finding)) else {})
        for finding in review.findings
    ]
    dismissed = [
        {"lesson_id": finding.lesson_id, "path": clean(finding.path), "line": finding.line}
        for finding in (review.judgement.dismissed if review.judgement else ())
    ]
    optional = {"dismissed": dismissed, "warnings": review.warnings}
    return {"findings": findings} | {name: value for name, value in optional.items() if value}


def as_github(review: ReviewResult, prefix: str) -> Iterator[str]:
    """Workflow commands. GitHub shows only the first few, so those that block come first."""
    for finding in sorted(review.findings, key=review.blocks, reverse=True):
        path = (prefix + finding.path).translate(_IN_PROPERTY)
        title = f"Lesson {finding.lesson_id}".translate(_IN_PROPERTY)
        place = f"file={path},line={finding.line},title={title}"
        message = _message(review, finding).translate(_IN_MESSAGE)
        yield f"::{'error' if review.blocks(finding) else 'warning'} {place}::{message}"
    for warning in review.warnings:
        yield f"::notice title=ldd-mcp::{one_line(warning).translate(_IN_MESSAGE)}"


def as_sarif(review: ReviewResult, prefix: str) -> Json:
    findings, warnings = review.findings, review.warnings
    if len(findings) > _RESULTS:
        warnings.append(
            f"Only {_RESULTS:,} of {len(findings):,} findings are listed, which is all that GitHub "
            "takes. `--format json` lists every one."
        )
        findings = sorted(findings, key=review.blocks, reverse=True)[:_RESULTS]
    fired = dict.fromkeys(finding.lesson_id for finding in findings)
    rule_index = {lesson_id: index for index, lesson_id in enumerate(fired)}
    rules = [_sarif_rule(review.lessons[lesson_id]) for lesson_id in fired]
    notices = [{"level": "warning", "message": _sarif_message(w)} for w in warnings]
    invocation = {"executionSuccessful": not review.misses_a_block}
    run = {
        "tool": {"driver": {"name": "ldd-mcp", "version": __version__, "rules": rules}},
        "invocations": [invocation | {"toolExecutionNotifications": notices}],
        "results": [
            {
                "ruleId": finding.lesson_id,
                "ruleIndex": rule_index[finding.lesson_id],
                "level": _sarif_level(review.lessons[finding.lesson_id]),
                "message": _sarif_message(_message(review, finding)),
                "locations": [_sarif_location(finding, prefix)],
            }
            for finding in findings
        ],
    }
    return {"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(lesson: Lesson) -> str:
    return one_line(printable(lesson.text or lesson.thesis))


def _message(review: ReviewResult, finding: Finding) -> str:
    rule, why = _rule(review.lessons[finding.lesson_id]), review.why(finding)
    return f"{rule} Skeptic: {why}" if why else rule


def _sarif_rule(lesson: Lesson) -> Json:
    return {
        "id": lesson.id,
        "shortDescription": _sarif_message(_rule(lesson), _TITLE),
        "fullDescription": _sarif_message(_rule(lesson), _DESCRIPTION),
        "help": {"text": f"To keep a line as it is, add a comment to it: ldd: allow {lesson.id}"},
        "defaultConfiguration": {"level": _sarif_level(lesson)},
    }


def _sarif_level(lesson: Lesson) -> str:
    return "error" if lesson.severity == "block" else "warning"


def _sarif_message(text: str, limit: int = MAX_TEXT) -> Json:
    # SARIF reads `[text](target)` in a message as a link, and `{0}` as a place for an argument.
    text = text.replace("](", "] (").replace("{", "{{").replace("}", "}}")
    if len(text) > limit:
        # The cut must not part a doubled brace.
        text = text[: limit - 1].rstrip("{} ") + "…"
    return {"text": text}


def _sarif_location(finding: Finding, prefix: str) -> Json:
    uri = quote(prefix + finding.path, errors="surrogateescape")
    return {
        "physicalLocation": {
            "artifactLocation": {"uri": uri, "uriBaseId": "%SRCROOT%"},
            "region": {"startLine": max(finding.line, 1)},
        }
    }
