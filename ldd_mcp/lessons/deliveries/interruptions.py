"""The times that an agent was refused a commit or sent back, and whether that did any good.

As in `counting`, nothing here raises.
"""

from collections import Counter
from contextlib import suppress

from ldd_mcp.errors import LddError
from ldd_mcp.lessons.deliveries.counting import timestamp
from ldd_mcp.store.database import Db, random_id
from ldd_mcp.store.store import Store

#: The kind of a turn that `stop` sent back. A refusal's kind is its requirement's `before`.
SENT_BACK = "sent_back"
#: An interruption is `open` until the agent tries again.
OPEN, HELPED, IN_VAIN = "open", "helped", "in_vain"


def refused(store: Store, conversation: str, before: str) -> None:
    """A commit, push or stop with a requirement unmet. Refusing it again adds nothing."""
    _open(store, conversation, before, "")


def let_through(store: Store, conversation: str, before: str, *, checked: bool) -> None:
    """It went ahead, with its requirements met or not. That counts only after a refusal."""
    if waiting := _waiting(store, conversation, before):
        _close(store, waiting[0], HELPED if checked else IN_VAIN)


def sent_back(store: Store, conversation: str, work: str) -> None:
    """`work` is any text that differs once the agent has changed something, such as a tree's id."""
    _open(store, conversation, SENT_BACK, work)


def stopped(store: Store, conversation: str, work: str) -> None:
    """Call it at every stop, before `sent_back`."""
    if waiting := _waiting(store, conversation, SENT_BACK):
        _close(store, waiting[0], IN_VAIN if work == waiting[1] else HELPED)


def totals(db: Db) -> dict[str, Counter[str]]:
    """Outcomes, by kind."""
    counts = {kind: Counter[str]() for kind in ("commit", "push", "stop", SENT_BACK)}
    query = "SELECT kind, outcome, count(*) FROM interruptions GROUP BY kind, outcome"
    for kind, outcome, times in db.execute(query):
        counts[kind][outcome] = times
    return counts


def _open(store: Store, conversation: str, kind: str, work: str) -> None:
    if store.project.folder.is_dir() and not _waiting(store, conversation, kind):
        with suppress(LddError), store.write(optional=True) as db:
            row = random_id("t"), timestamp(), kind, OPEN, conversation, work
            db.execute("INSERT INTO interruptions VALUES (?, ?, ?, ?, ?, ?)", row)


def _waiting(store: Store, conversation: str, kind: str) -> tuple[str, str] | None:
    """The id and the work of the open interruption."""
    query = "SELECT id, work FROM interruptions WHERE (kind, outcome, conversation) = (?, ?, ?)"
    with suppress(LddError):
        if store.exists():
            with store.read() as db:
                return next(db.execute(query, (kind, OPEN, conversation)), None)
    return None


def _close(store: Store, id_: str, outcome: str) -> None:
    with suppress(LddError), store.write(optional=True) as db:
        db.execute("UPDATE interruptions SET outcome = ?, work = '' WHERE id = ?", (outcome, id_))
