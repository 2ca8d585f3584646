import os
from datetime import UTC, datetime, timedelta

import pytest

from ldd_mcp.errors import RuleViolation
from ldd_mcp.verify.junit import judge_text, read_report

PASSING = '<testsuite><testcase name="adds"/></testsuite>'
FAILING = '<testsuite><testcase name="adds"><failure/></testcase></testsuite>'


def ago(minutes):
    return datetime.now(UTC) - timedelta(minutes=minutes)


@pytest.fixture
def write(tmp_path):
    def write(name, minutes_ago, text=PASSING):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        os.utime(path, (ago(minutes_ago).timestamp(),) * 2)

    return write


def test_a_report_must_be_newer_than_the_last_step(tmp_path, write):
    write("r.xml", 10)
    assert read_report(tmp_path, "r.xml", not_before=ago(30), last_step=ago(20)).correct
    with pytest.raises(RuleViolation, match="older than the work"):
        read_report(tmp_path, "r.xml", not_before=ago(30), last_step=ago(5))


@pytest.mark.parametrize("edited", ["src/cart.py", "package.json", "rates.csv"])
def test_a_report_must_be_newer_than_the_source_and_the_chain_s_files(tmp_path, write, edited):
    write("r.xml", 10)
    write(edited, 5)
    with pytest.raises(RuleViolation, match=f"older than the work.*{edited}"):
        read_report(tmp_path, "r.xml", not_before=ago(30), files=["rates.csv", "gone.py", "../x"])
    dated = PASSING.replace(">", f' timestamp="{ago(10).isoformat()}">', 1)
    with pytest.raises(RuleViolation, match=r"^junit_xml: .*older than the work"):
        judge_text(dated, not_before=ago(30), root=tmp_path, files=["rates.csv"])


def test_an_edit_counts_however_soon_it_follows_the_report(tmp_path, write):
    for name in ("r.xml", "cart.py"):
        write(name, 0)
    written = (tmp_path / "r.xml").stat().st_mtime_ns
    os.utime(tmp_path / "cart.py", ns=(written, written))
    assert read_report(tmp_path, "r.xml", not_before=ago(1)).correct
    os.utime(tmp_path / "cart.py", ns=(written + 4_000_000,) * 2)
    with pytest.raises(RuleViolation, match="older than the work"):
        read_report(tmp_path, "r.xml", not_before=ago(1))


def test_what_a_test_run_writes_and_other_worktrees_are_not_the_work(tmp_path, write):
    write("r.xml", 10)
    for name in ("coverage.xml", "htmlcov/a.js", ".venv/a.py", "other/.git", "other/a.py"):
        write(name, 5)
    write("from_a_wrong_clock.py", -600)
    assert read_report(tmp_path, "r.xml", not_before=ago(30), files=["."]).correct


def test_a_folder_s_failure_from_this_chain_counts_until_it_is_run_again(tmp_path, write):
    write("out/a.xml", 10, FAILING)
    write("out/b.xml", 1)
    with pytest.raises(RuleViolation, match=r"a\.xml.*has failures.*older than the work"):
        read_report(tmp_path, "out", not_before=ago(30), last_step=ago(5))
    write("out/a.xml", 10)
    verdict = read_report(tmp_path, "out", not_before=ago(30), last_step=ago(5))
    assert verdict.detail == "1 passed, 0 failed. Read 1 report; left out 1 older than the work."


@pytest.mark.parametrize("name", ["out", "out/r.xml"])
def test_a_clock_that_stepped_back_is_named(tmp_path, write, name):
    write("out/r.xml", 0)
    with pytest.raises(RuleViolation, match="clock has gone back by at least 60 minutes"):
        read_report(tmp_path, name, not_before=ago(-60))
    # Written before the clock stepped back: after a chain from then, but before one from now.
    write("out/r.xml", -61)
    assert read_report(tmp_path, name, not_before=ago(-60)).correct
    with pytest.raises(RuleViolation, match="61 minutes ahead of this machine's clock"):
        read_report(tmp_path, name, not_before=ago(1))
