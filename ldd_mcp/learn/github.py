"""GitHub's review comments as JSON, from a saved file or from the user's own `gh`."""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from ldd_mcp.errors import LddError
from ldd_mcp.files import decode, read_text
from ldd_mcp.masking.mask import mask
from ldd_mcp.text import Json, one_line

#: Thirty requests, of the 5,000 that GitHub allows a user in an hour.
NEWEST = 3000

_PAGE = 100
_SECONDS = 300
_LARGEST_FILE = 200 * 10**6
_ENDPOINT = "repos/{owner}/{repo}/pulls/comments"
_SAVE = f"Save it again with: gh api --paginate '{_ENDPOINT}' > FILE"
#: gh follows the `Link` headers. Its cache spares GitHub the same requests for each of our pages.
_COMMAND = (
    *("gh", "api", f"{_ENDPOINT}?sort=created&direction=desc&per_page={_PAGE}"),
    *("--paginate", "--cache", "1h", "--jq", ".[]"),
)
_FORCE_COLOUR = ("GH_FORCE_TTY", "CLICOLOR_FORCE")
_NOT_LOGGED_IN = 4
_LOG_IN = "Run `gh auth login`."
_REPAIRS = (
    ("rate limit|HTTP 429", "Try again later: `gh api rate_limit` says when the limit resets."),
    ("SAML", "Authorize gh for the organization with `gh auth refresh`."),
    (
        "remote|placeholder|not a git repo",
        "Name the repository with `gh repo set-default`, or GH_REPO=OWNER/NAME.",
    ),
    ("HTTP 401|auth login", _LOG_IN),
    ("HTTP 40[34]", "Check with `gh auth status` that your account may read its pull requests."),
)
_BETWEEN_PAGES = re.compile(r"[\s,\ufeff]*")


def saved_comments(name: str, problems: list[str]) -> list[Json]:
    """`-` is standard input."""
    if name == "-":
        return _comments(decode(sys.stdin.buffer.read(), "Standard input"), "The input", problems)
    # `read_text` names the fault of a file that cannot be reached.
    with suppress(OSError):
        if Path(name).stat().st_size > _LARGEST_FILE:
            raise LddError(f"{name} is over {_LARGEST_FILE:,} bytes. Save fewer pages in it.")
    return _comments(read_text(Path(name)), name, problems)


def fetched_comments(
    root: Path, problems: list[str], progress: Callable[[str], None]
) -> list[Json]:
    """The newest. If GitHub stops answering part of the way, those that came are kept."""
    progress("Asking gh for review comments.")
    lines: list[bytes] = []
    with tempfile.TemporaryFile() as errors, _start(root, errors.fileno()) as gh:
        timer = threading.Timer(_SECONDS, gh.kill)
        timer.start()
        try:
            for line in gh.stdout or ():
                if len(lines) == NEWEST:
                    problems.append(
                        f"Only the newest {NEWEST:,} comments were read. For all, give --reviews "
                        f"a file from: gh api --paginate '{_ENDPOINT}?per_page={_PAGE}'"
                    )
                    return _comments(decode(b"".join(lines)), "gh's answer", problems)
                lines.append(line)
                if len(lines) % (5 * _PAGE) == 0:
                    progress(f"Read {len(lines):,} review comments.")
            status = gh.wait()
        finally:
            timer.cancel()
            gh.kill()
        errors.seek(0)
        complaint = decode(errors.read())
    text = decode(b"".join(lines))
    if not status:
        return _comments(text, "gh's answer", problems) if text.strip() else []
    failure = _failure(status, complaint)
    if not (found := [each for each in _items(text, []) if _is_comment(each)]):
        raise LddError(f"Cannot read the review comments. {failure}")
    problems.append(f"Only the newest {len(found):,} comments were read. {failure}")
    return found


def _start(root: Path, errors: int) -> subprocess.Popen[bytes]:
    environment = {name: v for name, v in os.environ.items() if name not in _FORCE_COLOUR}
    try:
        return subprocess.Popen(
            _COMMAND,
            cwd=root,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
        )
    except OSError as error:
        raise LddError(
            f"Cannot run gh, GitHub's command line: {error.strerror}. Install it from "
            "https://cli.github.com and run `gh auth login`, or give --reviews a saved FILE."
        ) from error


def _failure(status: int, complaint: str) -> str:
    if status == _NOT_LOGGED_IN:
        return f"gh is not logged in. {_LOG_IN}"
    repairs = (repair for sign, repair in _REPAIRS if re.search(sign, complaint, re.I))
    said = one_line(mask(complaint), 300).rstrip(".") or "gh stopped answering"
    return f"{said}. {next(repairs, 'Check your connection, and try again.')}"


def _comments(text: str, name: str, problems: list[str]) -> list[Json]:
    faults: list[str] = []
    items = list(_items(text, faults))
    found = [each for each in items if _is_comment(each)]
    if others := [each for each in items if not _is_comment(each)]:
        said = next((x["message"] for x in others if isinstance(x, dict) and "message" in x), "")
        faults.append(
            f"holds GitHub's error: {one_line(mask(str(said)), 200)}"
            if said
            else f"has {len(others):,} of {len(items):,} entries that are no review comments, "
            "which have `body`, `path` and `author_association`"
        )
    if not text.strip():
        faults.append("is empty")
    if faults and not found:
        raise LddError(f"{name} {faults[0]}. {_SAVE}")
    problems += [f"{name} {fault}. {len(found):,} comments were read. {_SAVE}" for fault in faults]
    return found


def _is_comment(item: Json) -> bool:
    return (
        isinstance(item, dict)
        and isinstance(item.get("body", 0), str | None)
        and all(isinstance(item.get(name), str) for name in ("path", "author_association"))
    )


def _items(text: str, faults: list[str]) -> Iterator[Json]:
    """From one page, pages end to end, a list of pages, or a comment on each line."""
    decoder, at = json.JSONDecoder(strict=False), 0
    while (gap := _BETWEEN_PAGES.match(text, at)) and gap.end() < len(text):
        try:
            value, at = decoder.raw_decode(text, gap.end())
        except (ValueError, RecursionError) as error:
            faults.append(f"is not valid JSON at line {getattr(error, 'lineno', 1):,}")
            return
        for page in value if isinstance(value, list) else [value]:
            yield from page if isinstance(page, list) else [page]
