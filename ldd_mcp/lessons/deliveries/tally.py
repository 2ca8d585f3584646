"""The log with its messages added up. A server parses only what is new since it last asked."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from ldd_mcp.lessons.deliveries import log
from ldd_mcp.lessons.deliveries.entries import Catch, CutOff, Delivery, Totals, add_up
from ldd_mcp.project import Project


class LogTally(NamedTuple):
    """Never changed once made, so that threads can share it."""

    messages: Totals
    others: dict[str, Catch | CutOff]
    """By id, oldest first. A later entry may replace one, so they cannot be added up yet."""
    last_told: dict[str, str]
    """A time, by lesson id."""
    routes: Counter[str]
    """How often lessons were told, by route."""
    size: int = 0
    checksum: int = 0
    """Of the bytes that were read. It changes if the log is rewritten."""


_EMPTY = LogTally(add_up([]), {}, {}, Counter())
_latest: dict[Path, LogTally] = {}


def read_tally(project: Project) -> LogTally:
    data, known = log.read_bytes(project), _latest.get(project.folder, _EMPTY)
    if len(data) < known.size or crc32(data[: known.size]) != known.checksum:
        known = _EMPTY
    if not (appended := data[known.size :]):
        return known
    entries = log.parse(appended)
    counted = [entry for entry in entries if isinstance(entry, Delivery | Totals)]
    others = {entry.id: entry for entry in entries if isinstance(entry, Catch | CutOff)}
    told = {id_: each.at for each in counted if isinstance(each, Delivery) for id_ in each.lessons}
    routes = known.routes.copy()
    for key, count in add_up(counted).told.items():
        routes[key.partition(" ")[2]] += count
    tally = _latest[project.folder] = LogTally(
        add_up([known.messages, *counted]),
        known.others | others,
        known.last_told | told,
        routes,
        len(data),
        crc32(appended, known.checksum),
    )
    return tally
