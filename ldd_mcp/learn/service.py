"""Listing, counting and dismissing a project's candidates."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import NamedTuple

from ldd_mcp.errors import LddError
from ldd_mcp.learn import dismissals, on_record
from ldd_mcp.learn.candidate import Candidate, key_of
from ldd_mcp.learn.conversations import Progress, conversations
from ldd_mcp.learn.instruction_files import instruction_candidates
from ldd_mcp.learn.messages import PREFIX
from ldd_mcp.project import Project
from ldd_mcp.text import quoted

_MESSAGE_ID = re.compile(PREFIX + "[0-9a-f]{12}")


class OpenCandidates:
    """The candidates that are neither recorded nor dismissed. It can be read once."""

    def __init__(
        self,
        found: Iterable[Candidate | None],
        total: int,
        recorded: on_record.OnRecord,
        transcripts: int = 0,
    ) -> None:
        self._found, self._recorded = found, recorded
        #: It goes down during reading, as messages that a lesson already quotes are skipped.
        self.total = total
        self.transcripts = transcripts

    def __iter__(self) -> Iterator[Candidate]:
        for candidate in self._found:
            if candidate and not self._recorded.holds(candidate):
                yield candidate
            else:
                self.total -= 1


class Page(NamedTuple):
    candidates: list[Candidate]
    number: int
    pages: int
    total: int

    @classmethod
    def of(cls, listing: OpenCandidates, number: int, size: int) -> "Page":
        # One more is read, so that the last page is known to be the last.
        candidates = list(islice(listing, (number - 1) * size, number * size + 1))[:size]
        return cls(candidates, number, -(-listing.total // size), listing.total)


def count_candidates(project: Project) -> int:
    """How many `ldd-mcp learn` would offer. It reads no conversation and writes nothing."""
    with open_listing(project, []) as listing:
        return listing.total


@contextmanager
def open_listing(
    project: Project,
    problems: list[str],
    *,
    with_conversations: bool = False,
    progress: Progress = lambda done, total: None,
) -> Iterator[OpenCandidates]:
    """Likely corrections; then rules, rulings and lessons; then the user's other messages."""
    written, recorded = _written(project, problems)
    dismissed = dismissals.dismissed_keys(project)
    waiting = [x for x in written if key_of(x.id) not in dismissed and not recorded.holds(x)]
    if not with_conversations:
        yield OpenCandidates(waiting, len(waiting), recorded)
        return
    with conversations(project, dismissed | recorded.keys, progress) as said:
        found = chain(said.candidates(likely=True), waiting, said.candidates(likely=False))
        yield OpenCandidates(found, len(waiting) + said.count, recorded, said.transcripts)


def dismiss(project: Project, ids: Sequence[str]) -> list[str]:
    """Dismiss all of these, or none if an id is unknown. Gives their full ids.

    A message's id is checked only for its form, because transcripts are read only on request.
    """
    keys = list(dict.fromkeys(map(key_of, ids)))
    known = {key: key for key in dismissals.dismissed_keys(project) if key}
    known |= {key: key for key in keys if _MESSAGE_ID.fullmatch(key)}
    known |= {key_of(each.id): each.id for each in _written(project, [])[0]}
    if unknown := [quoted(each, 80) for each in ids if key_of(each) not in known]:
        raise LddError(
            f"No candidate has the id {', '.join(unknown[:10])}, so none was dismissed. "
            "Copy the ids from `ldd-mcp learn`."
        )
    dismissed = [known[key] for key in keys]
    dismissals.add(project, dismissed)
    return dismissed


def _written(project: Project, problems: list[str]) -> tuple[list[Candidate], on_record.OnRecord]:
    stored, recorded = on_record.read(project, problems)
    return instruction_candidates(project.root, problems) + stored, recorded
