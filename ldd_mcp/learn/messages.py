"""What the user typed in one transcript, each message with what the agent had just done."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ldd_mcp.clients.client import Client
from ldd_mcp.clients.fields import parse_object
from ldd_mcp.clients.transcript import Entry, read_lines
from ldd_mcp.learn.candidate import Candidate, digest
from ldd_mcp.masking.mask import mask
from ldd_mcp.text import Json, clean, one_line

PREFIX = "u_"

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


class UserMessage(NamedTuple):
    text: str
    """Masked and shortened."""
    time: str
    actions: Sequence[Entry]
    offset: int
    """A place in the file from which reading finds the actions and the message again."""

    @property
    def id(self) -> str:
        return PREFIX + digest(self.text)

    def as_candidate(self, client: Client, root: Path) -> Candidate:
        day = re.match(r"\d{4}-\d\d-\d\d", self.time)
        source = f"{client.title} conversation" + (f", {day[0]}" if day else "")
        context = "\n".join(_describe(action, root) for action in self.actions)
        return Candidate(self.id, "conversation", source, self.text, context=context)


def messages(
    client: Client, path: Path, start: int = 0, on_read: Callable[[int], None] | None = None
) -> Iterator[UserMessage]:
    """Stream a transcript from byte `start`. `on_read` gets the size of each line."""
    # A parser may read one record ahead, so an entry is placed at the record before. A record with
    # no type is bookkeeping, which the parser reads past.
    offsets = deque([start], maxlen=2)

    def records() -> Iterator[Json]:
        try:
            last_bytes = max(path.stat().st_size - start, 0) if start else None
        except OSError:
            return
        position = start
        for line in read_lines(path, last_bytes):
            if on_read:
                on_read(len(line))
            if record := parse_object(line):
                if "type" in record:
                    offsets.append(position)
                yield record
            position += len(line)

    recent: deque[tuple[int, Entry]] = deque(maxlen=_ACTIONS_SHOWN)
    for entry in client.parse_transcript(records()):
        if entry.kind == "user":
            if not _NOTHING_TO_LEARN.fullmatch(text := _shortened(entry.text.strip())):
                actions = [action for _, action in recent]
                yield UserMessage(text, entry.time, actions, recent[0][0] if recent else offsets[0])
            recent.clear()
        elif entry.kind != "result" and (entry.paths or entry.text.strip()):
            # Only the agent's last words are kept, so that they do not crowd out its edits.
            if entry.kind == "agent":
                recent = deque((x for x in recent if x[1].kind != "agent"), _ACTIONS_SHOWN)
            recent.append((offsets[0], entry))


def _shortened(text: str) -> str:
    if len(text) > 2 * _MARGIN:
        text = f"{text[:_MARGIN]}\n{text[-_MARGIN:]}"
    text = mask(clean(text))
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
