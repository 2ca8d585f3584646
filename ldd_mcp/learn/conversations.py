"""What the user typed in a project's conversations, each message with what the agent had done."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ldd_mcp.clients.client import Client
from ldd_mcp.clients.fields import Entry
from ldd_mcp.clients.history import project_transcripts
from ldd_mcp.instructions import digest
from ldd_mcp.learn.candidate import Candidate
from ldd_mcp.learn.corrections import correction_score
from ldd_mcp.masking.mask import mask
from ldd_mcp.project import Project
from ldd_mcp.text import clean, ends, one_line

#: Gets the number of transcripts read so far, and the number to read.
Progress = Callable[[int, int], None]

_ACTIONS_SHOWN = 3
_LONGEST_ACTION = 200
#: Characters kept from each end of a long message. What lies between is usually pasted.
_END = 600
#: Characters beyond a cut that are masked too, so that no secret is cut before it is recognised.
_MARGIN = 8000
#: The arguments in which edit tools take the new text.
_NEW_TEXT = ("new_string", "content", "new_source")
_NOTHING_TO_LEARN = re.compile(
    r"(?:\W*+(?:y|n|yes|no|yep|ok|okay|sure|thanks|thank you|please|continue|go on|go ahead"
    r"|proceed|do it|lgtm|looks good|great|good|done|next|try again|\d+)\b)*+\W*|[/$][\w:-]+",
    re.IGNORECASE,
)


class Message(NamedTuple):
    candidate: Candidate
    score: int
    """How much it reads like a correction."""
    repeats: int
    time: str


def user_messages(project: Project, progress: Progress, problems: list[str]) -> list[Message]:
    """Likeliest corrections first, then the most repeated, then the newest.

    Transcripts are streamed, and only a shortened copy of each distinct message is held.
    """
    transcripts = list(project_transcripts(project))
    if not transcripts:
        problems.append(f"Found no conversation that was held in {project.root}.")
        return []
    found: dict[str, Message] = {}
    for done, (client, path) in enumerate(transcripts, 1):
        for entry, actions in _turns(client.entries(path)):
            text = _shortened(entry.text.strip())
            if _NOTHING_TO_LEARN.fullmatch(text):
                continue
            candidate = _candidate(text, entry.time, actions, client, project.root)
            message = Message(candidate, correction_score(text), 1, entry.time)
            if earlier := found.get(candidate.id):
                latest = max(message, earlier, key=lambda each: each.time)
                message = latest._replace(repeats=earlier.repeats + 1)
            found[candidate.id] = message
        progress(done, len(transcripts))
    return sorted(found.values(), key=lambda x: (x.score, x.repeats, x.time), reverse=True)


def _turns(entries: Iterable[Entry]) -> Iterator[tuple[Entry, list[Entry]]]:
    """Each message of the user's, with the agent's last actions before it."""
    recent: deque[Entry] = deque(maxlen=_ACTIONS_SHOWN)
    for entry in entries:
        if entry.kind == "user":
            yield entry, list(recent)
            recent.clear()
        elif entry.kind != "result" and (entry.paths or entry.text.strip()):
            # Only the agent's last words are kept, so that they do not crowd out its edits.
            if entry.kind == "agent":
                recent = deque((x for x in recent if x.kind != "agent"), _ACTIONS_SHOWN)
            recent.append(entry)


def _candidate(
    text: str, time: str, actions: Sequence[Entry], client: Client, root: Path
) -> Candidate:
    day = re.match(r"\d{4}-\d\d-\d\d", time)
    source = f"{client.title} conversation" + (f", {day[0]}" if day else "")
    context = "\n".join(_describe(action, root) for action in actions)
    return Candidate(f"u_{digest(text)}", "conversation", source, text, context=context)


def _shortened(text: str) -> str:
    text = mask(clean(ends(text, _MARGIN)))
    return f"{text[:_END]}\n[…]\n{text[-_END:]}" if len(text) > 2 * _END else text


def _describe(action: Entry, root: Path) -> str:
    if action.paths:
        names = ", ".join(path.removeprefix(f"{root}/") for path in action.paths)
        new = next(
            (x for name in _NEW_TEXT if isinstance(x := action.arguments.get(name), str)), ""
        )
        text = f"Agent edited {names}" + (f": {new[:_MARGIN]}" if new else "")
    else:
        text = f"Agent {'said' if action.kind == 'agent' else 'ran'}: {action.text[:_MARGIN]}"
    return one_line(mask(clean(text)), _LONGEST_ACTION)
