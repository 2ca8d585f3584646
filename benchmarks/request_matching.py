"""What the prompt hook tells, and when it is silent. Run: python -m benchmarks.request_matching

Lessons, requests and their pairing are model-written and model-labelled. The shop's topics
were written from its lessons alone, without sight of the requests that should find them.
"""

import json
import random
import time
from pathlib import Path
from typing import NamedTuple

from ldd_mcp.lessons.matching.request import match_request

DATA = Path(__file__).parent / "data"
RECALL_SETS = ("recall", "recall_click", "recall_shop")


class Lesson(NamedTuple):
    id: str
    text: str
    topics: list[str]
    thesis: str = ""


def rows(name: str) -> list[dict]:
    return list(map(json.loads, (DATA / f"{name}.jsonl").read_text("utf-8").splitlines()))


def lessons_in(name: str) -> list[Lesson]:
    return [
        Lesson(row["id"], row["lesson"], row.get("topics", []), row.get("thesis", ""))
        for row in rows(name)
    ]


def padded(lessons: list[Lesson], count: int) -> list[Lesson]:
    """More lessons, whose words and topics are drawn at random from the real ones."""
    rng = random.Random(1)
    words = [word for lesson in lessons for word in lesson.text.split()]
    topics = [topic for lesson in lessons for topic in lesson.topics]
    return lessons + [
        Lesson(f"filler{n}", " ".join(rng.sample(words, 25)), rng.sample(topics, 6))
        for n in range(count - len(lessons))
    ]


def of_kind(queries: list[dict], kind: str) -> list[tuple[str, list[str]]]:
    return [(row["thesis"], row["expect"]) for row in queries if row["kind"] == kind]


def found(requests: list[tuple[str, list[str]]], lessons: list[Lesson]) -> str:
    hits = sum(
        any(lesson.id in expected for lesson in match_request(request, lessons))
        for request, expected in requests
    )
    return f"{hits} of {len(requests)}"


def silent(requests: list[str], lessons: list[Lesson]) -> str:
    return f"{sum(not match_request(request, lessons) for request in requests)} of {len(requests)}"


def main() -> None:
    real = lessons_in("trigger_lessons")
    tasks = [(row["request"], row["expect"]) for row in rows("trigger_changes")]
    queries = {name: rows(f"{name}_queries") for name in RECALL_SETS}
    unrelated = {
        name: [row["thesis"] for row in queries[name] if row["kind"] == "unrelated"]
        for name in RECALL_SETS
    }
    topics = {row["id"]: row["topics"] for row in rows("trigger_shop_topics")}
    shop = [Lesson(one.id, one.text, topics[one.id]) for one in lessons_in("recall_shop_lessons")]
    for lessons in (real, padded(real, 1000)):
        print(f"{len(lessons):,} lessons with topics: right one told, {found(tasks, lessons)}")
        for name in RECALL_SETS:
            print(f"  silent on unrelated work ({name}): {silent(unrelated[name], lessons)}")
        for kind in ("near", "far"):
            asked = of_kind(queries["recall_shop"], kind)
            print(f"  and the shop's 30, {kind} requests: {found(asked, lessons + shop)}")
        pasted = " ".join(lesson.text for lesson in padded(real, 1000))[:100_000]
        for label, request in (("a request", tasks[0][0]), ("100 KB", pasted)):
            started = time.process_time()
            match_request(request, lessons)
            print(f"  {label}: {1000 * (time.process_time() - started):.0f} ms of CPU")
    for name in RECALL_SETS:
        lessons = lessons_in(f"{name}_lessons")
        near = of_kind(queries[name], "near")
        print(
            f"{len(lessons)} lessons without topics ({name}): right one told, "
            f"{found(near, lessons)}; silent, {silent(unrelated[name], lessons)}"
        )


if __name__ == "__main__":
    main()
