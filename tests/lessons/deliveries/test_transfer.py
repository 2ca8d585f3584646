"""Release 0.2.0 summed the start of its log, so two exports may hold one delivery in two forms."""

import json
import random
from collections import Counter
from contextlib import closing

import pytest

from ldd_mcp.lessons.deliveries import transfer
from ldd_mcp.lessons.deliveries.summary import summarize
from ldd_mcp.store.database import empty_database
from ldd_mcp.transfer.export import FORMAT
from tests.support.client import cli

CATCHES_KEPT = 3


def log_of(rng, name="t", first_second=0):
    entries, second = [], first_second
    for n in range(40):
        common = {"at": f"2026-01-01T00:{second // 60:02}:{second % 60:02}Z"}
        lesson, route = rng.choice(["l_a", "l_b"]), rng.choice(["edit", "prompt"])
        told = {"route": route, "characters": rng.randint(1, 99), "lessons": [lesson]}
        entries.append(common | told | {"kind": "message", "id": f"{name}_m{n}"})
        if route == "edit":
            caught = {"route": route, "lesson_id": lesson, "text": "x", "outcome": "mended"}
            entries.append(common | caught | {"kind": "catch", "id": f"{name}_c{n}"})
        second += rng.randint(1, 9)
    return entries


def export_of(log, summed, written, name="t"):
    """The first `written` entries, of which `summed` were there when the log was last shortened."""
    kept = [each for each in log[:summed] if each["kind"] == "catch"][-CATCHES_KEPT:]
    gone = [each for each in log[:summed] if each not in kept]
    if not gone:
        return log[:written]
    totals = {"kind": "totals", "id": f"{name}_0", "since": gone[0]["at"], "at": gone[-1]["at"]}
    totals |= {field: Counter() for field in ("characters", "told", "outcomes")}
    for each in gone:
        if each["kind"] == "message":
            totals["characters"][each["route"]] += each["characters"]
            totals["told"][f"{each['lessons'][0]} {each['route']}"] += 1
        else:
            totals["outcomes"][f"{each['lesson_id']} {each['outcome']}"] += 1
    return [totals, *kept, *log[summed:written]]


def counts_after(*exports):
    with closing(empty_database()) as db:
        for entries in exports:
            for _, entry in transfer.less_counted(db, list(enumerate(entries))):
                transfer.restore(db, entry)
        queries = (
            "SELECT route, characters FROM route_sums",
            "SELECT lesson_id, route, times FROM lesson_sums",
            "SELECT lesson_id, sum(times) FROM catches GROUP BY 1",
        )
        return [sorted(db.execute(query)) for query in queries]


@pytest.mark.parametrize("seed", range(60))
def test_exports_of_one_log_count_each_delivery_once_in_any_order(seed):
    rng = random.Random(seed)
    log = log_of(rng)
    ends = sorted(rng.sample(range(1, len(log)), 3))
    points = [0, rng.randint(ends[0], ends[1]), rng.randint(ends[1], ends[2])]
    exports = [export_of(log, *each) for each in zip(points, ends, strict=True)]
    rng.shuffle(exports)
    assert counts_after(*exports, *exports) == counts_after(log[: ends[-1]])


def test_a_catch_that_was_judged_before_it_was_summed_counts_once():
    log = log_of(random.Random(0))
    unjudged = [each | {"outcome": "unknown"} for each in log[:20]]
    assert counts_after(unjudged, export_of(log, 40, 45)) == counts_after(log[:45])


def test_a_teammates_deliveries_of_the_same_days_are_all_counted():
    mine, theirs = log_of(random.Random(1)), log_of(random.Random(2), "u", first_second=11)
    whole = counts_after(mine[:45] + theirs[:45])
    assert counts_after(export_of(mine, 40, 45), theirs[:45]) == whole
    assert counts_after(theirs[:45], export_of(mine, 40, 45)) == whole


@pytest.mark.parametrize("order", [1, -1])
def test_importing_an_early_and_a_summed_export_counts_each_once(workspace, tmp_path, order):
    log, file = log_of(random.Random(0)), tmp_path / "export.jsonl"
    for entries in [log[:20], export_of(log, 40, 45)][::order]:
        lines = ({"format": FORMAT, "version": 1, "kind": "delivery", "entry": x} for x in entries)
        file.write_text("\n".join(map(json.dumps, lines)))
        assert cli(workspace.project.root, "import", str(file)).exit_code == 0
    summary, kinds = summarize(workspace.store, []), Counter(each["kind"] for each in log[:45])
    assert (summary.told, summary.flagged) == (kinds["message"], kinds["catch"])
