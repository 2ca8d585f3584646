"""Measures recall through the engine: is the right lesson shown, and is it silent otherwise?

    python -m benchmarks.recall [--data DIR] [--model NAME]

DIR may hold recall_lessons.jsonl and recall_queries.jsonl for another repository; the default is
the copy in benchmarks/data, model-labelled from 60 bug fixes in simonw/sqlite-utils. If it holds
chains_bigbench_mistake.jsonl (WHGTyen/BIG-Bench-Mistake, Apache-2.0), speed is measured too.
NAME is an embedding model, as for LDD_EMBEDDING_MODEL.
"""

import argparse
import asyncio
import json
import random
import re
import sqlite3
import sysconfig
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any

from ldd_mcp.chain import outcomes
from ldd_mcp.chain import service as chain_service
from ldd_mcp.chain.moves import OutcomeArguments, PrimeArguments, StepArguments
from ldd_mcp.errors import LddError
from ldd_mcp.files import read_text
from ldd_mcp.lessons.lesson import Sighting
from ldd_mcp.lessons.matching.scorer import terms_of
from ldd_mcp.lessons.recall import recall_error
from ldd_mcp.lessons.sightings import sync_source
from ldd_mcp.project import find_project
from ldd_mcp.store.database import now
from ldd_mcp.workspace import Workspace

Row = dict[str, Any]
Results = dict[str, list[bool]]

BUNDLED = Path(__file__).parent / "data"
KINDS = ("near", "far", "unrelated")
WORDS_TARGET, MODEL_TARGET = (0.85, 0.25, 0.70), (0.92, 0.35, 0.70)
SMALL, LARGE = (1, 3, 10), 10_000
TIMED = (2_500, 25_000)
TASK = "Work on the code"


def rows(path: Path) -> list[Row]:
    return [json.loads(line) for line in read_text(path).split("\n") if line.strip()]


@contextmanager
def scratch(model: str | None = None) -> Iterator[Workspace]:
    with TemporaryDirectory() as folder, Workspace(find_project(folder)) as workspace:
        workspace.embedding_model = model
        yield workspace


async def teach(workspace: Workspace, task_type: str, taught: Sequence[Row]) -> None:
    """Each lesson comes from a chain that failed, as it does in use."""
    for row in taught:
        claim = {"thesis": row["thesis"], "files": row["files"]}
        opening = PrimeArguments.parse(claim | {"task": TASK, "task_type": task_type})
        chain = {"chain_id": chain_service.prime(workspace, opening, "benchmark")["chain_id"]}
        doubt = {"text": "Something unforeseen", "probability": 0.1, "impact": 0.1}
        step = claim | chain | {"prior": 0.9, "antitheses": [doubt]}
        chain_service.log_step(workspace, StepArguments.parse(step))
        verdict = {"correct": False, "evidence": "It failed", "lesson": row["lesson"]}
        verdict |= chain | {"failure_mode": row["failure_mode"]}
        await outcomes.log_outcome(workspace, OutcomeArguments.parse(verdict))


def ask(
    workspace: Workspace, task_type: str, taught: Sequence[Row], queries: Sequence[Row]
) -> Results:
    """A query counts only if the store holds a lesson that it expects, or it expects none."""
    workspace.recaller.wait_for_model()
    if note := workspace.recaller.note:
        raise LddError(note)
    texts, results = {row["id"]: row["lesson"] for row in taught}, defaultdict(list)
    for query in queries:
        right = [texts[id_] for id_ in query["expect"] if id_ in texts]
        if right or not query["expect"]:
            asked = {"thesis": query["thesis"], "files": query["files"]}
            arguments = PrimeArguments.parse(asked | {"task": TASK, "task_type": task_type})
            primers = chain_service.preview(workspace, arguments, "benchmark")["primers"]
            shown = [primer["text"] for primer in primers if primer["kind"] == "lesson"]
            hit = any(text in primer for text in right for primer in shown)
            results[query["kind"]].append(hit if right else not shown)
    return results


def bm25(taught: Sequence[Row], queries: Sequence[Row]) -> Results:
    """Plain FTS5, with its threshold set afterwards so that it is silent on 70% of unrelated."""
    found = []
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE t USING fts5(id UNINDEXED, text, tokenize=porter)")
        db.executemany(
            "INSERT INTO t VALUES (?, ?)",
            [(r["id"], f"{r['thesis']} {r['lesson']} {r['failure_mode']}") for r in taught],
        )
        for query in queries:
            words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query["thesis"]))
            top = db.execute(
                "SELECT id, -rank FROM t WHERE t MATCH ? ORDER BY rank LIMIT 3", (words,)
            ).fetchall()
            found.append((query, top[0][1] if top else 0, {id_ for id_, _ in top}))
    noise = sorted(best for query, best, _ in found if not query["expect"])
    threshold, results = noise[round(0.7 * len(noise)) - 1], defaultdict(list)
    for query, best, ids in found:
        hit = best > threshold and not ids.isdisjoint(query["expect"])
        results[query["kind"]].append(hit if query["expect"] else best <= threshold)
    return results


def line(name: str, results: Results, target: Sequence[float] | None = None) -> None:
    cells = "".join(f"{fmean(results[kind]):>7.0%} of {len(results[kind]):<5}" for kind in KINDS)
    verdict = ""
    if target:
        missed = [k for k, least in zip(KINDS, target, strict=True) if fmean(results[k]) < least]
        goals = ", ".join(f"{least:.0%}" for least in target)
        verdict = f"target {goals}: {'FAIL on ' + ', '.join(missed) if missed else 'pass'}"
    print(f"  {name:<34}{cells}{verdict}".rstrip(), flush=True)


def library_prose() -> list[str]:
    """Comments and docstrings of Python's own library: other people's programming English."""
    library, found = Path(sysconfig.get_path("stdlib")), []
    for path in sorted(library.rglob("*.py")):
        if {"site-packages", "test", "tests"}.isdisjoint(path.relative_to(library).parts):
            source = path.read_text(encoding="utf-8", errors="replace")
            for match in re.finditer(r'(?s:""".*?""")|(?:^[ \t]*#.*\n)+', source, re.MULTILINE):
                if len(words := re.sub('[#"]', " ", match[0]).split()[:60]) >= 11:
                    found.append(" ".join(words))
    return list(dict.fromkeys(found))


def crowd(workspace: Workspace, task_type: str, prose: Sequence[str]) -> None:
    with workspace.store.write() as db:
        for number, text in enumerate(prose):
            cut = text.index(" ", len(text) // 2) if " " in text[len(text) // 2 :] else 0
            sighting = Sighting("outcome", now(), text[:cut], text[cut:])
            sync_source(db, f"filler{number}", task_type, [sighting], {})


def measure_quality(title: str, stem: Path, model: str | None, prose: Sequence[str]) -> None:
    taught, queries = (rows(Path(f"{stem}_{part}.jsonl")) for part in ("lessons", "queries"))
    print(f"\n{title:<36}{'near':>7}{'far':>16}{'silent on unrelated':>31}")
    line("FTS5 BM25, threshold in hindsight", bm25(taught, queries))
    with scratch(model) as workspace:
        asyncio.run(teach(workspace, "all", taught))
        results = ask(workspace, "all", taught, queries)
        line(f"ldd-mcp, {len(taught)} lessons", results, MODEL_TARGET if model else WORDS_TARGET)
        shuffled = random.Random(0).sample(taught, len(taught))
        for size in SMALL:
            pooled = defaultdict(list)
            for start in range(0, len(shuffled), size):
                task_type, few = f"size_{size}_{start}", shuffled[start : start + size]
                asyncio.run(teach(workspace, task_type, few))
                for kind, found in ask(workspace, task_type, few, queries).items():
                    pooled[kind] += found
            line(f"ldd-mcp, stores of {size}", pooled)
        # Embedding the crowd would take minutes, so a model meets a tenth of it.
        others = prose[: (LARGE // 10 if model else LARGE) - len(taught)]
        crowd(workspace, "all", others)
        filler = [{"id": "", "thesis": text, "lesson": "", "failure_mode": ""} for text in others]
        line(f"FTS5 BM25, among {len(others) + len(taught):,}", bm25([*taught, *filler], queries))
        line(
            f"ldd-mcp, among {len(others) + len(taught):,}", ask(workspace, "all", taught, queries)
        )


def measure_errors() -> None:
    taught = rows(BUNDLED / "recall_lessons.jsonl"), rows(BUNDLED / "recall_shop_lessons.jsonl")
    texts = {row["id"]: row["lesson"] for part in taught for row in part}
    right, silent = [], []
    with scratch() as workspace:
        for task_type, part in zip(("library", "shop"), taught, strict=True):
            asyncio.run(teach(workspace, task_type, part))
        for row in rows(BUNDLED / "recall_errors.jsonl"):
            found = recall_error(workspace.store, row["output"])
            if row["expect"]:
                right.append(any(texts[id_] == one.text for id_ in row["expect"] for one in found))
            else:
                silent.append(not found)
    print(f"\nFailed commands: the right lesson for {sum(right)} of {len(right)} known errors,")
    print(f"  and silence for {sum(silent)} of {len(silent)} others")


def timings(steps: Sequence[str], size: int) -> tuple[float, float, float]:
    """Median CPU ms of a search and of a new lesson, and how often a thesis finds its lesson."""
    draw, writes, reads, own = random.Random(0), [], [], []
    theses = draw.choices(steps, k=size)

    def sighting(thesis: str, ending: str = "") -> list[Sighting]:
        text = f"{draw.choice(steps)[:120]} {draw.choice(steps)[:120]} {ending}"
        return [Sighting("outcome", now(), thesis, text)]

    with scratch() as workspace:
        with workspace.store.write() as db:
            # Numbered, so that none merge and the store has its full size.
            for number, thesis in enumerate(theses):
                sync_source(db, f"c{number}", "t", sighting(thesis, f"n{number}"), {})
        # Many steps have the very same words, and then no one of them is the right answer.
        terms = [frozenset(terms_of(thesis)) for thesis in theses]
        twins = Counter(terms)
        unique = [thesis for thesis, key in zip(theses, terms, strict=True) if twins[key] == 1]
        for thesis in draw.sample(unique, 200):
            probe, context = workspace.recaller.prepare(thesis), draw.choice(steps)
            with workspace.store.read() as db:
                began = time.thread_time()
                found = workspace.recaller.search(db, probe, task_type="t", context=context)
                reads.append(time.thread_time() - began)
            own.append(any(thesis == lesson.thesis for lesson in found))
        for number in range(200):
            seen = sighting(draw.choice(steps))
            with workspace.store.write() as db:
                began = time.thread_time()
                sync_source(db, f"new{number}", "t", seen, {})
                writes.append(time.thread_time() - began)
    return median(reads) * 1e3, median(writes) * 1e3, fmean(own)


def measure_speed(path: Path) -> None:
    steps = [step[:400] for row in rows(path) for step in row["steps"] if len(step.split()) > 5]
    print(f"\n{'Median CPU ms':<20}{'search':>8}{'new lesson':>12}{'finds its own thesis':>24}")
    searches = []
    for size in TIMED:
        search, write, own = timings(steps, size)
        searches.append(search)
        print(f"  {size:>6,} lessons    {search:>8.2f}{write:>12.2f}{own:>24.0%}", flush=True)
    growth = searches[1] / searches[0]
    print(f"  Search grows {growth:.1f} times; target 3: {'pass' if growth <= 3 else 'FAIL'}")


def main(data: Path, model: str | None) -> None:
    print(f"Recall by {f'words and {model}' if model else 'words alone'}")
    prose = library_prose()
    random.Random(0).shuffle(prose)
    given = data if (data / "recall_lessons.jsonl").exists() else BUNDLED
    measure_quality("Main set", given / "recall", model, prose)
    measure_quality("Second set: a web shop", BUNDLED / "recall_shop", model, prose)
    measure_quality("Third set: click", BUNDLED / "recall_click", model, prose)
    if not model:
        measure_errors()
        if (load := data / "chains_bigbench_mistake.jsonl").exists():
            measure_speed(load)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default=BUNDLED, metavar="DIR")
    parser.add_argument("--model", metavar="NAME")
    options = parser.parse_args()
    if not options.data.is_dir():
        parser.error(f"{options.data} is not a folder")
    try:
        main(options.data, options.model)
    except LddError as error:
        raise SystemExit(str(error)) from None
