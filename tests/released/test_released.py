"""Each folder here is a release. Never edit one: programs and stores rely on what it records."""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from docs import generate
from ldd_mcp import __version__
from ldd_mcp.project import find_project
from ldd_mcp.store.migrations import FORMAT
from tests.released import make
from tests.support import debate
from tests.support.chains import step
from tests.support.client import cli, connect
from tests.support.matching import within

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/memory.db"))
HOME = Path(__file__).parents[2]
#: A `.ldd` folder as release 0.2.0 left it, with the backup and the export that it made of it.
SIDE_FILES = Path(__file__).parent / "0.2.0" / "side_files"
BESIDE = ("deliveries.jsonl", "batch_results.jsonl", "dismissed.txt")
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def saved(release, name):
    return json.loads((release / f"{name}.json").read_text())


def lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def place(release, root, *names):
    (root / ".ldd").mkdir()
    for name in names:
        shutil.copy(release / name, root / ".ldd")


def format_of(release):
    return int.from_bytes((release / "memory.db").read_bytes()[60:64])


def exported(root):
    assert cli(root, "export", root / "again.jsonl").exit_code == 0
    return lines(root / "again.jsonl")


def assert_holds(new, old):
    for was in old:
        if "curation" in was:
            # Its bookkeeping differs between formats. What a person wrote must not.
            added = was["curation"].get("added", {})
            written = {name: value for name, value in added.items() if value}
            was = was | {"curation": {"added": written} if written else {}}
        if was.get("entry", {}).get("kind") == "catch":
            # These served only to judge it, and it keeps the outcome that it had.
            measures = ("root", "offending", "copies", "complying")
            was = was | {"entry": {k: v for k, v in was["entry"].items() if k not in measures}}
        assert any(within(was, now) for now in new), was


def test_this_release_and_its_store_format_are_on_record():
    assert (RELEASES[-1].name, format_of(RELEASES[-1])) == (__version__, FORMAT)


def test_what_the_latest_releases_docs_show_still_exists_unless_the_changelog_names_it():
    old, new = saved(RELEASES[-1], "documented"), make.documented(generate.pages().values())
    changed = old.keys() - new.keys()
    changed |= {
        name
        for name, required in new.items()
        if required and not old.get(name) and name.rpartition(" ")[0] in old and "." not in name
    }
    changelog = (HOME / "CHANGELOG.md").read_text("utf-8").partition(f"## {RELEASES[-1].name}")[0]
    named = " ".join(re.findall(r"`([^`]+)`", changelog)).split()
    assert {name for name in changed if name.split()[-1] not in named} == set()


@each_release
@pytest.mark.parametrize("source", ["store", "rebuilt store", "export"])
def test_what_was_stored_opens_whole(release, source, root):
    if source == "export":
        assert cli(root, "import", release / "export.jsonl").exit_code == 0
    else:
        place(release, root, "memory.db")
    if source == "rebuilt store":
        assert cli(root, "cot", "aggregate").exit_code == 0
    old, new = lines(release / "export.jsonl"), exported(root)
    assert {line["kind"] for line in old} >= {"chain", "debate", "dialogue", "lesson"}
    assert len(new) == len(old)
    assert_holds(new, old)
    for was in old:
        if was["kind"] not in ("lesson", "delivery", "dismissal"):
            assert was["id"] in cli(root, "show", was["id"]).stdout
    for was, now in zip(saved(release, "answers"), make.answers(root), strict=True):
        assert within(was, now)
    assert cli(root, "report").exit_code == 0


@each_release
async def test_open_work_goes_on(release, root, workspace):
    place(release, root, "memory.db")
    async with connect(workspace) as agent:
        ids = {item["kind"]: item["id"] for item in (await agent.call("cot_health"))["open"]}
        assert (await step(agent, ids["chain"], "One more."))["step"] == 2
        turn = debate.reply(["B1"], "Speed does not matter here.")
        assert (await agent.call("run_dialectic", debate_id=ids["debate"], turn=turn))["turns"] == 3
        talk = await agent.call("run_socratic", dialogue_id=ids["dialogue"], message="And so.")
    assert talk["turn"] == 8


@each_release
def test_a_teams_lessons_file_still_primes(release, root):
    place(release, root, "lessons.jsonl")
    primed = cli(root, "prime-antithesis", "--thesis", make.THESIS, "--task-type", "code")
    assert "parse_date gives naive datetimes." in primed.stdout


@pytest.mark.parametrize("release", RELEASES[2:], ids=lambda path: path.name)
def test_personal_lessons_still_hold(release, root):
    path = find_project(root).user_lessons_paths[0]
    path.parent.mkdir(parents=True)
    shutil.copy(release / "personal.jsonl", path)
    assert "Never force a push." in cli(root, "brief").stdout


@pytest.mark.parametrize("source", ["folder", "backup", "backup into a store", "export"])
def test_what_format_4_kept_in_files_is_taken_in(source, root):
    if source == "folder":
        place(SIDE_FILES, root, "memory.db", *BESIDE)
    elif source == "export":
        assert cli(root, "import", SIDE_FILES / "export.jsonl").exit_code == 0
    else:
        if source == "backup into a store":
            cli(root, "lessons", "add", "Quokkas need UTC.")
        assert cli(root, "restore", SIDE_FILES / "backup.db").exit_code == 0
    assert_holds(exported(root), lines(SIDE_FILES / "export.jsonl"))
    assert not any((root / ".ldd" / name).exists() for name in BESIDE)


@pytest.mark.parametrize("stored", [["memory.db"], []], ids=["store", "no store"])
def test_a_dismissed_rule_stays_dismissed(root, stored):
    place(SIDE_FILES, root, *stored, *BESIDE)
    rules = "# Rules\n\n- Never commit generated files.\n- Always write dates in UTC.\n"
    (root / "AGENTS.md").write_text(rules)
    offered = cli(root, "learn").stdout
    assert ("generated files" in offered, "dates in UTC" in offered) == (False, True)


def test_a_users_own_file_of_such_a_name_is_left_alone(root):
    place(SIDE_FILES, root, "memory.db")
    (root / ".ldd" / "batch_results.jsonl").write_text("my notes")
    assert exported(root)
    assert (root / ".ldd" / "batch_results.jsonl").read_text() == "my notes"


@pytest.mark.skipif(sys.platform == "win32", reason="forks")
@pytest.mark.parametrize("release", [RELEASES[0], SIDE_FILES], ids=["format 3", "format 4"])
def test_a_migration_that_is_killed_leaves_a_store_that_opens_whole(release, tmp_path):
    names = ["memory.db", *(name for name in BESIDE if (release / name).exists())]
    (tmp_path / "old").mkdir()
    place(release, tmp_path / "old", *names)
    dying = [sys.executable, "-m", "tests.released.dying", tmp_path / "old", tmp_path / "killed"]
    subprocess.run(dying, check=True, cwd=HOME)
    expected, formats = exported(tmp_path / "old"), set()
    assert_holds(expected, lines(release / "export.jsonl"))
    for root in (tmp_path / "killed").iterdir():
        with closing(sqlite3.connect(root / ".ldd" / "memory.db")) as db:
            formats |= set(db.execute("PRAGMA user_version").fetchone())
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert exported(root) == expected
    assert formats == {format_of(release), FORMAT}
