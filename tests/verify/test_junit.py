"""The files in reports/ were written by pytest 9, jest-junit 17, Surefire 2.22, gotestsum 1.8,
Node's test runner and CTest. Only paths, properties and library stack frames were taken out.
"""

import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldd_mcp.errors import RuleViolation
from ldd_mcp.verify.junit import MAX_BYTES, OUTSIDE_ANY_TEST, judge_text, read_report, read_tests
from ldd_mcp.verify.verdict import MAX_DETAIL

REPORTS = Path(__file__).parent / "reports"
LONG_AGO = datetime(1980, 1, 1, tzinfo=UTC)
PASSING = '<testsuite><testcase name="adds"/></testsuite>'


def judge(xml):
    return judge_text(xml, not_before=LONG_AGO)


def read(root, name, not_before=LONG_AGO):
    return read_report(root, name, not_before=not_before)


def failing(message):
    return f'<testsuite><testcase name="t"><failure>{message}</failure></testcase></testsuite>'


def date(path, moment):
    os.utime(path, (moment.timestamp(), moment.timestamp()))


@pytest.fixture
def reports(tmp_path):
    return shutil.copytree(REPORTS, tmp_path / "reports", copy_function=shutil.copyfile)


@pytest.mark.parametrize(
    ("name", "correct", "seen"),
    [
        ("pytest-pass", True, "1 passed, 0 failed, 2 skipped."),
        ("pytest-fail", False, "1 passed, 2 failed.\ntest_cart.test_total: assert 5 == 6"),
        ("pytest-collection", False, "test_broken: ModuleNotFoundError: No module named"),
        ("pytest-subtests", False, "0 passed, 1 failed.\ntest_cart.test_sub: assert 1 == 0"),
        ("jest-pass", True, "1 passed, 0 failed, 2 skipped."),
        ("jest-fail", False, "Expected: 6 Received: 5"),
        ("jest-hook", False, "cannot close"),
        ("jest-broken", False, "Cannot find module './missing'"),
        ("jest-broken-default", True, "JEST_JUNIT_REPORT_TEST_SUITE_ERRORS=true"),
        ("surefire/TEST-shop.PassTest", True, "1 passed, 0 failed, 1 skipped."),
        ("surefire/TEST-shop.FlakyTest", True, "2 passed (2 only on a rerun), 0 failed."),
        ("surefire/TEST-shop.RerunTest", False, "1 passed, 1 failed.\nshop.RerunTest.totals: exp"),
        ("surefire/TEST-shop.SetupTest", False, "shop.SetupTest: no database"),
        ("gotestsum-pass", True, "1 passed, 0 failed, 1 skipped."),
        ("gotestsum-fail", False, "TestTotal/tax: a_test.go:1: got 6, want 5"),
        ("gotestsum-build", False, "shop/broken [build failed]"),
        ("gotestsum-main", False, "leaked goroutine"),
        ("ctest-not-built", False, "did_not_build: not run: Unable to find executable"),
        ("ctest-missing-file", False, "needs: not run: Required Files Missing"),
        ("ctest-skipped", True, "1 passed, 0 failed, 3 skipped."),
        ("node-parent", False, "1 passed, 1 failed."),
        ("node-cancelled", False, "2 passed, 1 failed."),
        ("node-todo", True, "1 passed, 0 failed, 1 skipped."),
        ("node-todo-parent", True, "1 passed, 0 failed, 2 skipped."),
        # Node exited with 1, but wrote no sign of it. The manual names this limit.
        ("node-suite-hook", True, "1 passed, 0 failed."),
    ],
)
def test_what_real_runners_write_is_read(reports, name, correct, seen):
    verdict = read(reports, f"{name}.xml")
    assert (verdict.correct, verdict.verified_by) == (correct, "junit")
    assert seen in verdict.detail
    assert judge((reports / f"{name}.xml").read_text("utf-8")) == verdict


@pytest.mark.parametrize(
    "name", ["pytest-empty", "pytest-skipped", "jest-todo", "gotestsum-empty", "node-empty"]
)
def test_a_report_in_which_no_test_ran_is_refused(reports, name):
    with pytest.raises(RuleViolation, match=r"^junit_report: no test ran"):
        read(reports, f"{name}.xml")


def test_an_interrupted_run_is_not_a_pass(reports):
    with pytest.raises(RuleViolation, match="interrupted"):
        read(reports, "pytest-interrupted.xml")


def test_a_skipped_test_that_threw_is_refused_since_node_s_versions_differ(reports):
    with pytest.raises(RuleViolation, match=r"marked as skipped.*ldd-mcp run"):
        read(reports, "node-skip-then-throw.xml")


def test_the_names_of_a_report_s_tests_are_read_wherever_it_lies(reports):
    assert read_tests(reports / "ctest-not-built.xml", not_before=LONG_AGO) == (
        {"ok"},
        {"did_not_build"},
        0,
    )
    assert read_tests(reports / "node-parent.xml", not_before=LONG_AGO).failed == {OUTSIDE_ANY_TEST}
    assert read_tests(reports / "surefire", not_before=LONG_AGO).flaky == 2
    assert "shop.RerunTest.totals" in read_tests(reports / "surefire", not_before=LONG_AGO).failed
    date(reports / "node-todo.xml", LONG_AGO)
    with pytest.raises(RuleViolation, match="older than the command"):
        read_tests(reports / "node-todo.xml", not_before=datetime.now(UTC))


def test_the_installed_pytest_is_read(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    opened = datetime.now(UTC)
    (tmp_path / "test_it.py").write_text("def test_a(): pass\ndef test_b(): assert 0, 'no luck'")
    command = [sys.executable, "-m", "pytest", "--junitxml=out/r.xml"]
    subprocess.run(command, cwd=tmp_path, capture_output=True)
    verdict = read(tmp_path, "out/r.xml", opened)
    assert verdict.detail.startswith("1 passed, 1 failed.\ntest_it.test_b: AssertionError: no luck")
    assert judge_text((tmp_path / "out/r.xml").read_text(), not_before=opened) == verdict


@pytest.mark.parametrize(
    "xml",
    [
        f'<testsuites errors="1">{PASSING}</testsuites>',
        '<testsuites tests="0" errors="1"/>',
        '<testsuite failures="1"><testcase name="a"/></testsuite>',
        '<testsuite><testcase name="a"/><error message="setup"/></testsuite>',
        '<testsuite><testcase name="a" status="fail"/></testsuite>',
        '<testsuite><testcase name="a"><skipped/><error/></testcase></testsuite>',
        f"<testsuites><testsuite>{PASSING}{failing('deep')}</testsuite></testsuites>",
        '<j:testsuite xmlns:j="x"><j:testcase name="a"><j:failure/></j:testcase></j:testsuite>',
    ],
)
def test_a_failure_counts_wherever_it_is_written(xml):
    assert not judge(xml).correct


@pytest.mark.parametrize(
    "xml",
    [
        '<testsuite tests="5" failures="0"/>',
        '<testsuite><testcase name="a" status="notrun"/></testsuite>',
    ],
)
def test_a_count_alone_is_not_a_test_that_ran(xml):
    with pytest.raises(RuleViolation, match=r"^junit_xml: no test ran"):
        judge(xml)


def test_markup_in_a_tests_output_is_only_text():
    output = "<system-out><![CDATA[<!DOCTYPE html><failure/>]]></system-out>"
    assert judge(f'<testsuite><testcase name="a">{output}</testcase></testsuite>').correct


def test_the_detail_is_short_printable_and_masked():
    message = "\x1b[31mred&#27;[0m \x00\x07&#8; ghp_" + "a1" * 18 + " long" * 2000
    detail = judge(f"<testsuites>{failing(message) * 50}</testsuites>").detail
    assert detail.startswith("0 passed, 50 failed.\nt: red ")
    assert "[masked]" in detail
    assert len(detail) <= MAX_DETAIL
    assert detail.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("declared", "codec"),
    [
        ("UTF-8", "utf-8-sig"),
        ("UTF-16", "utf-16"),
        ("UTF-8", "utf-16"),  # As PowerShell's > saves it.
        ("UTF-16", "utf-16-be"),
        ("UTF-16", "utf-8"),
        ("ISO-8859-1", "latin-1"),
    ],
)
def test_any_common_encoding_is_read(tmp_path, declared, codec):
    xml = f'<?xml version="1.0" encoding="{declared}"?>\r\n{failing("café")}'
    (tmp_path / "r.xml").write_bytes(xml.encode(codec))
    assert read(tmp_path, "r.xml").detail.endswith("t: café")
    assert judge("\ufeff\n" + xml).detail.endswith("t: café")


@pytest.mark.parametrize(
    ("xml", "reason"),
    [
        pytest.param("", "well-formed", id="empty"),
        pytest.param(PASSING[:-5], "well-formed", id="cut short"),
        pytest.param("3 passed", "well-formed", id="prose"),
        pytest.param("<coverage/>", "not JUnit", id="other XML"),
        pytest.param('<!DOCTYPE t [<!ENTITY a "aa">]>' + failing("&a;"), "entities", id="entity"),
        pytest.param('<!DOCTYPE testsuite SYSTEM "r.dtd">' + PASSING, "DOCTYPE", id="external"),
        pytest.param("<testsuite>" * 10_000, "nested", id="deep"),
        pytest.param("<testsuite>" + "<a/>" * 1_000_001, "tags and attributes", id="wide"),
    ],
)
def test_what_is_not_a_sound_report_is_refused(tmp_path, xml, reason):
    (tmp_path / "r.xml").write_text(xml)
    with pytest.raises(RuleViolation, match=reason):
        read(tmp_path, "r.xml")
    with pytest.raises(RuleViolation, match=reason):
        judge(xml)


def test_a_huge_report_is_refused(tmp_path):
    with (tmp_path / "r.xml").open("wb") as stream:
        stream.truncate(MAX_BYTES + 1)
    with pytest.raises(RuleViolation, match="larger than 20 MB"):
        read(tmp_path, "r.xml")
    with pytest.raises(RuleViolation, match="larger than 20 MB"):
        judge(" " * (MAX_BYTES + 1))


def test_only_regular_files_inside_the_project_are_read(root):
    outside = root.parent / "r.xml"
    for path in (outside, root / "r.xml"):
        path.write_text(PASSING)
    (root / "out").mkdir()
    (root / "out/away.xml").symlink_to(outside)
    (root / "near.xml").symlink_to(root / "r.xml")
    os.mkfifo(root / "pipe.xml")
    assert read(root, "near.xml").correct
    assert read(root, str(root / "r.xml")).correct
    for name in ("../r.xml", str(outside), "out/away.xml", "out", "a\0b"):
        with pytest.raises(RuleViolation, match="not a path inside the project"):
            read(root, name)
    with pytest.raises(RuleViolation, match="not a regular file"):
        read(root, "pipe.xml")
    for name in ("missing.xml", "r.xml/x", "x" * 5000):
        with pytest.raises(RuleViolation, match="cannot be read"):
            read(root, name)


def test_a_report_written_the_moment_after_the_chain_opened_is_fresh(tmp_path):
    for n in range(300):
        opened = datetime.now(UTC)
        (tmp_path / f"{n}.xml").write_text(PASSING)
        assert read(tmp_path, f"{n}.xml", opened).correct


def test_a_report_written_before_the_chain_opened_is_refused(tmp_path):
    opened = datetime(2025, 3, 1, 12, 0, 1, 500_000, tzinfo=UTC)
    path = tmp_path / "r.xml"
    path.write_text(PASSING)
    date(path, opened - timedelta(milliseconds=50))
    with pytest.raises(RuleViolation, match="older than the chain"):
        read(tmp_path, "r.xml", opened)
    date(path, opened.replace(second=0, microsecond=0))  # As FAT rounds it.
    assert read(tmp_path, "r.xml", opened).correct


@pytest.mark.parametrize(
    ("attributes", "fresh"),
    [
        ('timestamp="2025-03-01T11:00:00Z"', False),
        ('timestamp="2025-03-01T13:00:00+02:00"', False),
        ('timestamp="2025-03-01T05:00:00-07:00"', True),
        ('timestamp="2025-03-01T11:59:58Z"', True),
        ('timestamp="2025-03-01T11:00:00Z" time="3,700.5"', True),
        ('timestamp="2025-03-01T01:00:00"', True),
        ('timestamp="2025-02-28T12:00:00"', False),
        ('timestamp="1970-01-01T00:00:00Z"', True),
        ('timestamp="9999-12-31T23:59:59" time="1e999"', True),
        ('timestamp="yesterday"', True),
    ],
)
def test_text_is_refused_only_if_it_is_older_in_every_zone_it_may_be_from(attributes, fresh):
    xml = f'<testsuite {attributes}><testcase name="a"/></testsuite>'
    opened = datetime(2025, 3, 1, 12, tzinfo=UTC)
    if fresh:
        assert judge_text(xml, not_before=opened).correct
    else:
        with pytest.raises(RuleViolation, match="older than the chain"):
            judge_text(xml, not_before=opened)


def test_a_folder_is_judged_by_all_its_fresh_reports(reports):
    folder = reports / "surefire"
    (folder / "shop.PassTest.txt").write_text("Tests run: 2")
    (folder / "failsafe-summary.xml").write_text("<failsafe-summary/>")
    (folder / "testng-failed.xml").write_text('<!DOCTYPE suite SYSTEM "testng.dtd"><suite/>')
    opened = datetime.now(UTC) - timedelta(hours=1)
    verdict = read(reports, "surefire", opened)
    assert not verdict.correct
    assert verdict.detail.startswith("4 passed (2 only on a rerun), 2 failed, 1 skipped. Read 4")

    for name in ("Rerun", "Setup"):
        date(folder / f"TEST-shop.{name}Test.xml", opened - timedelta(hours=1))
    verdict = read(reports, "surefire", opened)
    assert verdict.correct
    assert verdict.detail.endswith("Read 2 reports; left out 2 older than the work.")

    for path in folder.iterdir():
        date(path, opened - timedelta(hours=1))
    with pytest.raises(RuleViolation, match=r"every report .* is older"):
        read(reports, "surefire", opened)


def test_a_folder_with_no_report_or_a_broken_one_is_refused(tmp_path):
    with pytest.raises(RuleViolation, match="holds no JUnit XML"):
        read(tmp_path, ".")
    (tmp_path / "a.xml").write_text(PASSING)
    (tmp_path / "b.xml").write_text(PASSING[:20])
    with pytest.raises(RuleViolation, match=r'"b\.xml" is not complete'):
        read(tmp_path, ".")


BODIES = {"pass": "", "skip": "<skipped/>", "fail": "<failure/>", "flake": "<flakyError/>"}


@given(st.lists(st.lists(st.sampled_from(list(BODIES)), max_size=4), max_size=4))
def test_a_report_is_right_exactly_when_no_test_failed(suites):
    cases = ("".join(f'<testcase name="t">{BODIES[k]}</testcase>' for k in s) for s in suites)
    xml = "".join(f"<testsuite>{each}</testsuite>" for each in cases)
    verdict = judge(f"<testsuites>{PASSING}{xml}</testsuites>")
    assert verdict.correct is not any("fail" in suite for suite in suites)


@settings(max_examples=300)
@given(
    st.sampled_from(sorted(REPORTS.rglob("*.xml"))),
    st.integers(0, 1500),
    st.integers(0, 30),
    st.binary(max_size=8) | st.sampled_from([b"<error/>", b"<testcase/>", b"&#0;", b"\xff\xfe"]),
)
def test_a_damaged_report_gets_a_verdict_or_a_refusal(tmp_path, report, at, cut, noise):
    data = report.read_bytes()
    (tmp_path / "r.xml").write_bytes(data[:at] + noise + data[at + cut :])
    try:
        said = read(tmp_path, "r.xml").detail
    except RuleViolation as refusal:
        said = str(refusal)
    assert 0 < len(said) <= MAX_DETAIL


def test_a_cause_after_many_frames_in_the_message_is_shown():
    frames = "&#10;    at com.example.shop.Checkout.total(Checkout.java:120)" * 12
    failure = f'<failure message="Boom{frames}&#10;Caused by: no such table"/>'
    xml = f'<testsuite><testcase name="a">{failure}</testcase></testsuite>'
    assert "no such table" in judge_text(xml, not_before=datetime.now(UTC)).detail
