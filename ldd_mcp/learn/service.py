"""Listing, counting and dismissing a project's candidates."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

from ldd_mcp.errors import LddError
from ldd_mcp.learn import dismissals, on_record
from ldd_mcp.learn.candidate import Candidate, key_of
from ldd_mcp.learn.conversations import MESSAGE_ID, Progress, user_messages
from ldd_mcp.learn.corrections import LIKELY
from ldd_mcp.learn.instruction_files import instruction_candidates
from ldd_mcp.project import Project
from ldd_mcp.store.store import Store
from ldd_mcp.text import quoted


class Page(NamedTuple):
    candidates: list[Candidate]
    number: int
    pages: int
    total: int

    @classmethod
    def of(cls, found: list[Candidate], number: int, size: int) -> "Page":
        shown = found[(number - 1) * size : number * size]
        return cls(shown, number, -(-len(found) // size), len(found))


def count_candidates(project: Project) -> int:
    """How many `ldd-mcp learn` would offer. It reads no conversation."""
    with closing(Store(project)) as store:
        return len(candidates(store, []))


def candidates(
    store: Store,
    problems: list[str],
    *,
    with_conversations: bool = False,
    dismissed: bool = False,
    progress: Progress = lambda done, total: None,
) -> list[Candidate]:
    """Those that are neither recorded nor dismissed, or else the `dismissed` ones.

    Likely corrections; then rules, rulings and lessons; then the user's other messages.
    """
    with store.read() as db:
        stored, recorded = on_record.read(db, store.project, problems)
        hidden = dismissals.by_key(db)
    said = user_messages(store.project, progress, problems) if with_conversations else []
    found = [
        *(each.candidate for each in said if each.score >= LIKELY),
        *instruction_candidates(store.project.root, problems),
        *stored,
        *(each.candidate for each in said if each.score < LIKELY),
    ]
    return [x for x in found if (key_of(x.id) in hidden) == dismissed and not recorded.holds(x)]


def dismiss(store: Store, ids: Sequence[str]) -> list[str]:
    """Dismiss all of these, or none if an id is unknown. Gives their full ids.

    A message's id is checked only for its form, because transcripts are read only on request.
    """
    with store.read() as db:
        stored, _ = on_record.read(db, store.project, [])
        known = dismissals.by_key(db)
    known |= {key: key for key in map(key_of, ids) if MESSAGE_ID.fullmatch(key)}
    known |= {key_of(x.id): x.id for x in instruction_candidates(store.project.root, []) + stored}
    if unknown := _unknown(ids, known):
        raise LddError(
            f"No candidate has the id {unknown}, so none was dismissed. "
            "Copy the ids from `ldd-mcp learn`."
        )
    chosen = [known[key] for key in dict.fromkeys(map(key_of, ids))]
    dismissals.add(store, chosen)
    return chosen


def undo(store: Store, ids: Sequence[str]) -> list[str]:
    """Offer all of these again, or none if one was not dismissed. Gives their full ids."""
    with store.read() as db:
        known = dismissals.by_key(db)
    if unknown := _unknown(ids, known):
        raise LddError(
            f"No dismissed candidate has the id {unknown}, so nothing was undone. "
            "Copy the ids from `ldd-mcp learn --dismissed`."
        )
    keys = dict.fromkeys(map(key_of, ids))
    dismissals.remove(store, keys)
    return [known[key] for key in keys]


def _unknown(ids: Sequence[str], known: Mapping[str, str]) -> str:
    return ", ".join([quoted(each, 80) for each in ids if key_of(each) not in known][:10])
