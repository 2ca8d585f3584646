"""What reviewers said: one candidate for each point, with every comment that made it."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ldd_mcp.clients.fields import object_at, text_at
from ldd_mcp.instructions import digest, visible_lines
from ldd_mcp.learn.candidate import Candidate, Instance
from ldd_mcp.learn.corrections import correction_score
from ldd_mcp.learn.repeats import group_repeats
from ldd_mcp.masking.mask import mask
from ldd_mcp.text import Json, clean, clip, one_line, pluralize

#: Anyone can comment on a public repository, so only these may teach.
_TEACHERS = ("OWNER", "MEMBER", "COLLABORATOR")
_LONGEST_COMMENT, _LONGEST_LINE = 1200, 200
#: Characters beyond a cut that are masked too, so that no secret is cut before it is recognised.
_MARGIN = 8000
_LINES_OF_CODE, _MOST_LINES = 5, 20
_NOTHING_TO_LEARN = re.compile(
    r"(?:\W*+(?:nit|same|ditto|here|there|too|also|again|as|above|below|and|see|this|comment|lgtm"
    r"|likewise|done|fixed|thanks|thank you|nice|good|great|catch|ok|typo|suggestion|\d+)\b)*+\W*",
    re.IGNORECASE,
)


class Reviews(NamedTuple):
    candidates: list[Candidate]
    """The most repeated first, then those that read most like a rule, then the newest."""
    summary: str


def review_candidates(comments: Sequence[Json]) -> Reviews:
    # Pages overlap when someone comments while they are fetched.
    distinct = {str(each.get("id") or f"#{at}"): each for at, each in enumerate(comments)}
    oldest_first = sorted(distinct.values(), key=lambda each: text_at(each, "created_at"))
    reasons = list(map(_why_passed_over, oldest_first))
    kept = [each for each, reason in zip(oldest_first, reasons, strict=True) if not reason]
    instances = list(map(_instance, kept))

    def weight(group: list[int]) -> tuple[int, int, int, str]:
        pull_requests = {text_at(kept[at], "pull_request_url") for at in group}
        score = max(correction_score(instances[at].comment) for at in group)
        return len(group), len(pull_requests), score, text_at(kept[group[-1]], "created_at")

    groups = sorted(group_repeats([each.comment for each in instances]), key=weight, reverse=True)
    passed = ", ".join(f"{n:,} {reason}" for reason, n in Counter(filter(None, reasons)).items())
    return Reviews(
        [_candidate([instances[at] for at in group]) for group in groups],
        pluralize(len(distinct), "review comment")
        + (f" (passed over: {passed})" if passed else ""),
    )


def _why_passed_over(comment: Json) -> str:
    # A deleted account's `user` is null.
    user = object_at(comment, "user")
    if text_at(user, "type") == "Bot" or text_at(user, "login").endswith("[bot]"):
        return "by bots"
    if comment.get("in_reply_to_id"):
        return "in reply"
    if comment["author_association"].upper() not in _TEACHERS:
        return "not by an owner, member or collaborator"
    return "with nothing to learn" if _NOTHING_TO_LEARN.fullmatch(_body(comment)) else ""


def _body(comment: Json) -> str:
    """Less HTML comments, which the pull request's readers never saw."""
    text = clean(text_at(comment, "body")[:_MARGIN].replace("\r\n", "\n"))
    return "\n".join(line for line, _ in visible_lines(text)).strip()


def _instance(comment: Json) -> Instance:
    text = clip(mask(_body(comment)), _LONGEST_COMMENT)
    path, url = (one_line(mask(clean(text_at(comment, x))), 300) for x in ("path", "html_url"))
    return Instance(f"r_{digest(text)}", text, path, _code(comment), url)


def _code(comment: Json) -> str:
    """A hunk ends at the line that was commented on, or at the last of several."""
    first, last = comment.get("original_start_line"), comment.get("original_line")
    marked = last - first + 1 if isinstance(first, int) and isinstance(last, int) else 0
    hunk = mask(clean(text_at(comment, "diff_hunk").replace("\r\n", "\n")[-4 * _MARGIN :]))
    lines = [line for line in hunk.rstrip("\n").split("\n") if not line.startswith(("@@", "\\"))]
    shown = lines[-min(max(marked, _LINES_OF_CODE), _MOST_LINES) :]
    return "\n".join(clip(line, _LONGEST_LINE) for line in shown)


def _candidate(instances: list[Instance]) -> Candidate:
    first, source = instances[0], pluralize(len(instances), "review comment")
    return Candidate(first.id, "review", source, first.comment, instances=tuple(instances))
