"""The FTS5 index of lessons, and how many lessons hold each term.

Every token carries its task type as a prefix, so a search reads only that type's postings.
Retired lessons have a partition of their own: repeats still merge into them, but they weigh on no
search.
"""

import hashlib
import json
import math
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from ldd_mcp.lessons.matching.terms import SearchTerms
from ldd_mcp.store.database import Db

#: Every lesson holds this term, so its count is the size of the partition.
EVERY = ""

_MAX_TERMS = 32
_FEW = 4
_TOGETHER = 12


class IndexPartition(NamedTuple):
    task_type: str
    retired: bool = False

    def prefix(self) -> str:
        name = f"{self.retired:d}{self.task_type}"
        return hashlib.blake2b(name.encode(), digest_size=5).hexdigest()


def add(db: Db, key: int, partition: IndexPartition, terms: Collection[str]) -> None:
    db.execute(
        "INSERT INTO lesson_index (rowid, terms) VALUES (?, ?)", (key, _text(partition, terms))
    )
    db.execute(
        "INSERT INTO lesson_terms SELECT value, ?, ?, 1 FROM json_each(?) WHERE true "
        "ON CONFLICT DO UPDATE SET lessons = lessons + 1",
        (*partition, json.dumps([EVERY, *terms])),
    )


def remove(db: Db, key: int, partition: IndexPartition, terms: Collection[str]) -> None:
    db.execute(
        "INSERT INTO lesson_index (lesson_index, rowid, terms) VALUES ('delete', ?, ?)",
        (key, _text(partition, terms)),
    )
    where = "task_type = ? AND retired = ? AND term IN (SELECT value FROM json_each(?))"
    values = (*partition, json.dumps([EVERY, *terms]))
    db.execute(f"DELETE FROM lesson_terms WHERE lessons = 1 AND {where}", values)
    db.execute(f"UPDATE lesson_terms SET lessons = lessons - 1 WHERE {where}", values)


def rebuild(db: Db) -> None:
    db.execute("INSERT INTO lesson_index (lesson_index) VALUES ('delete-all')")
    db.execute("DELETE FROM lesson_terms")
    for key, task_type, retired, terms in db.execute(
        "SELECT key, task_type, retired, terms FROM lessons"
    ):
        add(db, key, IndexPartition(task_type, retired), SearchTerms.load(terms).terms())


def counts(db: Db, partition: IndexPartition, terms: Iterable[str]) -> dict[str, int]:
    """How many lessons hold each term. Terms that none holds are left out."""
    rows = db.execute(
        "SELECT term, lessons FROM json_each(?) CROSS JOIN lesson_terms "
        "ON term = value AND task_type = ? AND retired = ?",
        (json.dumps([EVERY, *terms]), *partition),
    )
    return dict(rows)


def counts_by_type(db: Db, terms: Iterable[str]) -> dict[str, dict[str, int]]:
    """`counts` for the lessons in use of every task type."""
    held: dict[str, dict[str, int]] = {}
    for task_type, term, lessons in db.execute(
        "SELECT task_type, term, lessons FROM json_each(?) CROSS JOIN lesson_terms "
        "ON term = value AND NOT retired",
        (json.dumps([EVERY, *terms]),),
    ):
        held.setdefault(task_type, {})[term] = lessons
    return held


def candidates(
    db: Db, partition: IndexPartition, held: Mapping[str, int], *, postings: int, limit: int
) -> list[int]:
    """Keys of the lessons that share most of these terms, reading about `postings` entries.

    `held` is what `counts` gave. The rarest terms go first, as they say most and cost least.
    """
    ranked = sorted((n, term) for term, n in held.items() if term != EVERY)
    if not ranked:
        return []
    prefix, weights, spent = partition.prefix(), {}, 0
    for n, term in ranked[:_MAX_TERMS]:
        spent += n
        if spent > postings:
            break
        weights[f'"{prefix}{term}"'] = math.log(1 + held[EVERY] / n)
    rows = db.execute(
        "SELECT lesson_index.rowid FROM json_each(?) AS wanted CROSS JOIN lesson_index "
        "ON lesson_index MATCH wanted.key GROUP BY 1 ORDER BY sum(wanted.value) DESC, 1 DESC "
        "LIMIT ?",
        (json.dumps(weights), limit),
    )
    keys = [key for (key,) in rows]
    if len(weights) < min(_FEW, len(ranked)):
        # Nearly every term is common, so only their combination can single a lesson out.
        rarest = [term for _, term in ranked[:_TOGETHER]]
        keys += _holding(db, partition, rarest, min(limit, _FEW))
    return list(dict.fromkeys(keys))


def holding_all(db: Db, partition: IndexPartition, terms: Collection[str], limit: int) -> list[int]:
    """Keys of the newest lessons that hold every one of these terms."""
    held = counts(db, partition, terms)
    if not terms or len(held) <= len(terms):
        return []
    rarest = sorted(terms, key=lambda term: (held[term], term))[:_TOGETHER]
    return _holding(db, partition, rarest, limit)


def _holding(db: Db, partition: IndexPartition, terms: Iterable[str], limit: int) -> list[int]:
    prefix = partition.prefix()
    rows = db.execute(
        "SELECT rowid FROM lesson_index WHERE lesson_index MATCH ? ORDER BY rowid DESC LIMIT ?",
        (" AND ".join(f'"{prefix}{term}"' for term in terms), limit),
    )
    return [key for (key,) in rows]


def _text(partition: IndexPartition, terms: Iterable[str]) -> str:
    prefix = partition.prefix()
    return " ".join(prefix + term for term in terms)
