"""What the prompt hook tells, and when it is silent. Run: python -m benchmarks.request_matching

Each request opens a conversation of its own, through a real hook process.
Lessons, requests and their pairing are model-written and model-labelled. The shop's topics
were written from its lessons alone, without sight of the requests that should find them.
"""

import random
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.delivery import Row, lesson_id, new_project, read_rows
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.matching.request import score_request
from tests.support.hooks import Chat

RECALL_SETS = ("recall", "recall_click", "recall_shop")
FIELDS = ("lesson", "thesis", "topics", "when", "unless", "paths")

#: A request, and the ids of the lessons that it calls for.
Request = tuple[str, list[str]]


def rows(name: str) -> list[Row]:
    return read_rows(f"{name}.jsonl")


def padded(lessons: list[Row], count: int) -> list[Row]:
    """More lessons, with the real ones' triggers, and words and topics drawn from theirs."""
    rng = random.Random(1)
    words = [word for lesson in lessons for word in lesson["lesson"].split()]
    topics = [topic for lesson in lessons for topic in lesson["topics"]]
    return lessons + [
        lessons[n % len(lessons)]
        | {"id": f"{n:03}", "lesson": " ".join(rng.sample(words, 25))}
        | {"topics": rng.sample(topics, 6)}
        for n in range(count - len(lessons))
    ]


def requests(name: str, kind: str) -> list[Request]:
    queries = rows(f"{name}_queries")
    return [(row["thesis"], row["expect"]) for row in queries if row["kind"] == kind]


def right(asked: Sequence[Request], lessons: list[Row]) -> str:
    """How many requests were told a lesson that they expect, or nothing if they expect none."""
    shared = [
        {name: row[name] for name in FIELDS if row.get(name)} | {"id": lesson_id(row["id"])}
        for row in lessons
    ]
    hits = 0
    with TemporaryDirectory() as folder:
        root = new_project(Path(folder, "project"), shared)
        for n, (request, expected) in enumerate(asked):
            told = Chat(root, f"chat{n}", {"XDG_CACHE_HOME": folder}).prompt(request) or ""
            hits += any(lesson_id(each) in told for each in expected) if expected else not told
    return f"{hits} of {len(asked)}"


def milliseconds(request: str, lessons: list[Row]) -> str:
    fields = [Lesson(text=row["lesson"], topics=tuple(row["topics"])) for row in lessons]
    started = time.process_time()
    score_request(request, fields)
    return f"{1000 * (time.process_time() - started):.0f} ms of CPU"


def main() -> None:
    real = rows("trigger_lessons")
    tasks = [(row["request"], row["expect"]) for row in rows("trigger_changes")]
    topics = {row["id"]: row["topics"] for row in rows("trigger_shop_topics")}
    shop = [
        {"id": row["id"], "lesson": row["lesson"], "topics": topics[row["id"]]}
        for row in rows("recall_shop_lessons")
    ]
    pasted = " ".join(row["lesson"] for row in padded(real, 1000))[:100_000]
    for lessons in (real, padded(real, 1000)):
        print(f"{len(lessons):,} lessons with topics: right one told, {right(tasks, lessons)}")
        for name in RECALL_SETS:
            silent = right(requests(name, "unrelated"), lessons)
            print(f"  silent on unrelated work ({name}): {silent}")
        for kind in ("near", "far"):
            found = right(requests("recall_shop", kind), lessons + shop)
            print(f"  and the shop's 30, {kind} requests: {found}")
        for label, request in (("a request", tasks[0][0]), ("100 KB", pasted)):
            print(f"  scoring {label}: {milliseconds(request, lessons)}")
    for name in RECALL_SETS:
        lessons = rows(f"{name}_lessons")
        found, silent = (right(requests(name, kind), lessons) for kind in ("near", "unrelated"))
        print(
            f"{len(lessons)} lessons without topics ({name}): right one told, {found}; "
            f"silent, {silent}"
        )


if __name__ == "__main__":
    main()
