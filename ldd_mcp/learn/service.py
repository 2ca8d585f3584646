"""Listing, counting and dismissing a project's candidates."""

import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field

from ldd_mcp.errors import LddError
from ldd_mcp.learn import dismissals, on_record
from ldd_mcp.learn.candidate import Candidate, key_of
from ldd_mcp.learn.conversations import Message, Progress, user_messages
from ldd_mcp.learn.corrections import LIKELY, correction_score
from ldd_mcp.learn.instruction_files import instruction_candidates, personal_candidates
from ldd_mcp.learn.ranking import RULE, worth
from ldd_mcp.learn.repeats import without_restatements
from ldd_mcp.learn.reviews import review_candidates
from ldd_mcp.project import Project
from ldd_mcp.store.store import Store
from ldd_mcp.text import Json, quoted

_READ_ON_REQUEST = re.compile("[ur]_[0-9a-f]{12}")


@dataclass
class Sources:
    """What to read beside the project's own files and store, and what came of reading."""

    conversations: bool = False
    comments: Sequence[Json] | None = None
    progress: Progress = lambda done, total: None
    read: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def count_candidates(project: Project) -> int:
    """How many `ldd-mcp learn` would offer. It reads no conversation."""
    with closing(Store(project)) as store:
        return len(candidates(store, Sources()))


def candidates(store: Store, sources: Sources, *, dismissed: bool = False) -> list[Candidate]:
    """Those that are neither recorded nor dismissed, or else the `dismissed` ones.

    What people had to say comes first, then written rules, and last what reads like no rule.
    """
    project, problems = store.project, sources.problems
    with store.read() as db:
        stored, recorded = on_record.read(db, project, problems)
        hidden = dismissals.by_key(db)
    written = instruction_candidates(project.root, problems, sources.read)
    said: list[Message] = []
    reviewed: list[Candidate] = []
    if sources.conversations:
        written += personal_candidates(project, problems, sources.read)
        said = user_messages(project, sources.progress, problems)
    if sources.comments is not None:
        reviewed, summary = review_candidates(sources.comments)
        sources.read.insert(0, summary)
    ranked = sorted(((worth(each), each) for each in written), key=lambda pair: -pair[0])
    rules = [each for points, each in ranked if points >= RULE]
    found = [
        *(x for x in reviewed if len(x.instances) > 1),
        *(each.candidate for each in said if each.score >= LIKELY),
        *(x for x in reviewed if correction_score(x.text) >= LIKELY),
        *without_restatements(rules),
        *rules,
        *stored,
        *reviewed,
        *(each for _, each in ranked),
        *(each.candidate for each in said),
    ]
    # Each stands at the first place that it earns.
    distinct = {each.id: each for each in found}.values()
    return [x for x in distinct if x.keys.isdisjoint(hidden) != dismissed and not recorded.holds(x)]


def dismiss(store: Store, ids: Sequence[str]) -> list[str]:
    """Dismiss all of these, or none if an id is unknown. Gives their full ids.

    A message's or comment's id is checked only for its form: those are read only on request.
    """
    with store.read() as db:
        stored, _ = on_record.read(db, store.project, [])
        known = dismissals.by_key(db)
    known |= {key: key for key in map(key_of, ids) if _READ_ON_REQUEST.fullmatch(key)}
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
