"""`.ldd/deliveries.jsonl`: a log beside the store, so that no hook waits for the store's lock."""

import json
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ldd_mcp.errors import LddError
from ldd_mcp.file_lock import locked, open_private, replace_text
from ldd_mcp.lessons.deliveries.entries import (
    Catch,
    CutOff,
    Delivery,
    LogEntry,
    Totals,
    add_up,
    from_json,
    new_id,
    timestamp,
    to_json,
)
from ldd_mcp.project import Project

FILE_NAME = "deliveries.jsonl"
#: Once entries take this many bytes, the older ones are replaced by their totals. A server
#: parses the whole log, so a larger one costs memory.
MAX_BYTES = 200_000
_MAX_READ = 16_000_000
_CATCHES_KEPT = 200


def path_of(project: Project) -> Path:
    return project.folder / FILE_NAME


def count_shown(project: Project, route: str, characters: int, lessons: Iterable[str]) -> None:
    """Record that an agent was shown these lessons, by id. Never raises."""
    append(project, [Delivery(new_id(), timestamp(), route, characters, list(lessons))])


def append(project: Project, entries: Collection[LogEntry]) -> None:
    """Never raises, since a failure to log must not fail the hook or the tool call."""
    if not entries or not project.folder.is_dir():
        return
    with suppress(OSError, LddError), _writing(project) as path:
        with open(path, "a+b", opener=open_private) as stream:
            if stream.tell():
                stream.seek(-1, os.SEEK_END)
                # A process that was killed may have left half a line.
                if stream.read(1) != b"\n":
                    stream.write(b"\n")
            stream.write(_lines(entries).encode())
            size = stream.tell()
            # The first line may hold the totals, which do not count toward the limit.
            if size > MAX_BYTES:
                stream.seek(0)
                size -= len(stream.readline(_MAX_READ))
        if size > MAX_BYTES:
            replace_text(path, _lines(_shortened(read(project))))


def read(project: Project) -> list[LogEntry]:
    """The latest version of each entry, oldest first."""
    return parse(read_bytes(project))


def read_bytes(project: Project) -> bytes:
    """The log's whole lines. The last one may still be being written."""
    try:
        with open(path_of(project), "rb", opener=open_private) as stream:
            data = stream.read(min(os.fstat(stream.fileno()).st_size, _MAX_READ)) or b""
    except OSError:
        return b""
    return data[: data.rfind(b"\n") + 1]


def parse(data: bytes) -> list[LogEntry]:
    """Damaged lines are skipped."""
    entries: dict[str, LogEntry] = {}
    for line in data.splitlines():
        with suppress(ValueError, RecursionError):
            if entry := from_json(json.loads(line)):
                entries[entry.id] = entry
    return list(entries.values())


def set_outcome(project: Project, catch_ids: Collection[str], outcome: str) -> None:
    catches = (each for each in read(project) if isinstance(each, Catch) and each.id in catch_ids)
    append(project, [catch._replace(outcome=outcome) for catch in catches])


def dump(project: Project) -> list[dict[str, Any]]:
    """The log as JSON objects for an export or a backup, without this machine's paths."""
    return [
        to_json(entry._replace(root="") if isinstance(entry, Catch) else entry)
        for entry in read(project)
    ]


def restore(project: Project, dumped: Iterable[object]) -> int:
    """Add what `dump` gave, and return how many entries were new. Nothing is counted twice."""
    incoming = [_sanitized(entry) for data in dumped if (entry := from_json(data))]
    if not incoming:
        return 0
    with _rewriting(project) as entries:
        ids = {entry.id for entry in entries}
        # Totals no longer name their entries, so anything from their period may be in them.
        periods = [(each.since, each.at) for each in entries if isinstance(each, Totals)]
        times = [each.at for each in entries]
        new = [
            entry
            for entry in incoming
            if entry.id not in ids
            and not any(since <= entry.at <= until for since, until in periods)
            and not (isinstance(entry, Totals) and any(entry.since <= t <= entry.at for t in times))
        ]
        entries[:] = sorted(entries + new, key=lambda entry: entry.at)
    return len(new)


def forget(project: Project, lesson_ids: Collection[str]) -> None:
    """Remove every trace of these lessons, with the lines at which they were told."""
    if not path_of(project).exists():
        return

    def others(counts: dict[str, int]) -> dict[str, int]:
        return {key: n for key, n in counts.items() if key.partition(" ")[0] not in lesson_ids}

    with _rewriting(project) as entries:
        kept: list[LogEntry] = []
        for entry in entries:
            if isinstance(entry, Delivery):
                lessons = [each for each in entry.lessons if each not in lesson_ids]
                kept.append(entry._replace(lessons=lessons))
            elif isinstance(entry, Totals):
                kept.append(
                    entry._replace(told=others(entry.told), outcomes=others(entry.outcomes))
                )
            elif (entry.lesson_id if isinstance(entry, Catch) else entry.id) not in lesson_ids:
                kept.append(entry)
        entries[:] = kept


@contextmanager
def _writing(project: Project) -> Iterator[Path]:
    lock = project.folder / f"{FILE_NAME}.lock"
    if not lock.exists():
        # The first writer has git ignore the log, its lock file and its draft.
        project.private_file(f"{FILE_NAME}*")
    with locked(lock):
        yield path_of(project)


@contextmanager
def _rewriting(project: Project) -> Iterator[list[LogEntry]]:
    try:
        with _writing(project) as path:
            entries = read(project)
            yield entries
            text = _lines(entries)
            replace_text(path, text if len(text) <= MAX_BYTES else _lines(_shortened(entries)))
    except OSError as error:
        raise LddError(
            f"Cannot write {path_of(project)}: {error.strerror or error}. "
            "Check its folder's space and permissions, and try again."
        ) from error


def _shortened(entries: list[LogEntry]) -> list[LogEntry]:
    """Totals first, then the entries that are still shown or judged one by one."""
    catches = [entry for entry in entries if isinstance(entry, Catch)][-_CATCHES_KEPT:]
    cut_offs = [entry for entry in entries if isinstance(entry, CutOff)][-_CATCHES_KEPT:]
    kept = {entry.id for entry in catches}
    return [add_up(entry for entry in entries if entry.id not in kept), *cut_offs, *catches]


def _sanitized(entry: LogEntry) -> LogEntry:
    """An imported catch may not name a folder to read, or bring a secret."""
    from ldd_mcp.masking.mask import mask

    return entry._replace(root="", text=mask(entry.text)) if isinstance(entry, Catch) else entry


def _lines(entries: Iterable[LogEntry]) -> str:
    return "".join(json.dumps(to_json(entry), separators=(",", ":")) + "\n" for entry in entries)
