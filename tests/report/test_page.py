import base64
import gzip
import json
import math
import random
import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.report import page, track_record
from ldd_mcp.report.listing import fit
from ldd_mcp.report.track_record import Prediction
from tests.report import load
from tests.report.example import furnished
from tests.support.chains import finished
from tests.support.client import cli, connect
from tests.support.hooks import share
from tests.transfer.test_ldd_trace import as_lines, trace


def report(root, *flags):
    assert cli(root, "report", *flags).exit_code == 0
    return (root / ".ldd" / "report.html").read_text(encoding="utf-8")


def unpacked(packs):
    return [
        entry
        for pack in packs
        for entry in gzip.decompress(base64.b64decode(pack)).decode().split("\0")
    ]


def test_an_empty_project_gets_a_page_and_no_store(root):
    assert "No chains yet" in report(root)
    assert not (root / ".ldd" / "memory.db").exists()
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=root) == b""


def test_only_an_earlier_report_is_overwritten(root):
    mine = root / "index.html"
    mine.write_text("<p>mine</p>")
    assert "left alone" in cli(root, "report", mine).stderr
    assert mine.read_text() == "<p>mine</p>"
    assert [cli(root, "report", root / "new.html").exit_code for _ in range(2)] == [0, 0]


def test_the_figures_are_those_of_health(root):
    html = report(furnished(root))
    for card in json.loads(cli(root, "cot", "health", "--json").stdout)["task_types"]:
        verified = card["verified"]
        assert f"verified: {verified['right']} of {verified['n']} right" in html
        assert f"{card['brier']:.3f} calibrated; lower is better (n={verified['n']})" in html
        assert all(mode["failure_mode"] in html for mode in card["common_failure_modes"])
    assert "self-reported: " in html
    assert html.count('class="tag failed">rejected<') == 4


def test_a_fresh_clone_shows_its_team_lessons(root):
    (root / ".ldd").mkdir()
    (root / ".ldd" / "lessons.jsonl").write_text('{"task_type": "code", "lesson": "Flush first"}\n')
    assert "Flush first" in report(root)


def test_a_page_at_its_limit_says_what_is_missing(root, tmp_path, monkeypatch):
    chance = random.Random(1)
    rows = [
        {"task": "noise", "question": chance.randbytes(50).hex(), "first_error": 0}
        | {"steps": [chance.randbytes(200).hex()], "answer": 1, "target": 1}
        for _ in range(500)
    ]
    cli(root, "import", load.write(tmp_path / "load", rows, 500))
    monkeypatch.setattr(page, "MAX_BYTES", 125_000)
    assert "in brief" in cli(root, "report").stdout
    html = report(root)
    assert len(html.encode()) <= 125_000
    assert re.search(r"the last \d+ are left out", html)
    assert "verified: 500 of 500 right" in html
    whole = report(root, "--all")
    whole += "".join(unpacked(re.findall(r'application/gzip">(.*?)<', whole)))
    assert all(row["steps"][0] in whole for row in rows)
    assert "left out" not in whole


def test_many_lessons_that_need_a_person_keep_to_the_limit(root, monkeypatch):
    texts = [random.Random(number).randbytes(300).hex(" ") for number in range(400)]
    share(root, *({"lesson": text, "paths": ["gone/*"]} for text in texts))
    monkeypatch.setattr(page, "MAX_BYTES", 300_000)
    html = report(root)
    assert len(html.encode()) <= 300_000
    assert 'need a person <span class="count">400<' in html
    assert "These are the first 50." in html
    assert re.search(r"\d+ of these are in brief", html)


def test_a_long_text_says_how_much_is_cut(root, tmp_path):
    (tmp_path / "long").write_text(as_lines(trace(task="x" * 5000)))
    cli(root, "import", tmp_path / "long")
    assert "1,000 more characters" in report(root)
    assert "x" * 5000 in report(root, "--all")


@given(st.integers(0, 700), st.integers(0, 200), st.integers(0, 120_000) | st.just(math.inf))
def test_a_list_keeps_to_its_room_and_its_order(count, length, room):
    def render(name, brief):
        return (
            f"{name} brief" if brief else f"{name} é{random.Random(name).randbytes(length).hex()}"
        )

    ids = [str(number) for number in range(count)]
    listing = fit(ids, render, room)
    shown = listing.plain + unpacked(listing.packs)
    assert listing.size <= room
    assert [entry.split()[0] for entry in shown] == ids[: count - listing.left_out]
    assert sum(entry.endswith("brief") for entry in shown) == listing.shortened
    assert room != math.inf or not (listing.shortened or listing.left_out)


@pytest.mark.parametrize(
    ("right", "n", "interval"),
    [(8, 10, (0.4902, 0.9433)), (0, 5, (0, 0.4345)), (1, 1, (0.2065, 1))],
)
def test_intervals_are_wilsons(right, n, interval):
    assert track_record.wilson(right / n, n) == pytest.approx(interval, abs=1e-4)


def test_raw_and_calibrated_scores_are_binned_apart():
    made = [Prediction("", 1.0, 0.5, True, True), Prediction("", 0.9, 0.1, False, False)]
    (raw,) = track_record.bins(made, "raw")
    assert (raw.n, raw.reported, raw.raw, raw.rate) == (2, 1, 0.95, 0.5)
    assert [(g.predicted, g.rate) for g in track_record.bins(made, "predicted")] == [
        (0.1, 0),
        (0.5, 1),
    ]


@given(st.integers(0, 400))
def test_periods_hold_every_verdict_once(n):
    sizes = [group.n for group in track_record.periods([Prediction("", 0.5, 0.5, True, False)] * n)]
    assert sum(sizes) == n
    assert max(sizes, default=0) - min(sizes, default=0) <= 1


async def test_failure_modes_are_ranked_across_types_and_a_lesson_keeps_all(workspace, root):
    async with connect(workspace) as agent:
        for task_type, mode in (("a", "typo"), ("a", "race"), ("b", "race"), ("c", "race")):
            wrong = {"failure_mode": mode, "lesson": "Read it twice."}
            await finished(agent, False, task_type=task_type, **wrong)
    html = page.write(workspace)[0].read_text()
    ranking = html.partition("in all task types")[2].partition("</div>")[0]
    assert re.findall(r">(\w+)</a>.*?n=(\d)", ranking) == [("race", "3"), ("typo", "1")]
    assert 'data-mode="typo race"' in html
