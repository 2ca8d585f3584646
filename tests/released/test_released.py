"""Each folder here is a release. Never edit one: programs and stores rely on what it records."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from ldd_mcp import __version__
from ldd_mcp.store.migrations import FORMAT
from tests.install.setups import LESSON, fire, hooks_for, ok, teach
from tests.released import make
from tests.support import debate
from tests.support.chains import step
from tests.support.client import cli, connect
from tests.support.matching import within
from tests.support.project_files import write

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/memory.db"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def saved(release, name):
    return json.loads((release / f"{name}.json").read_text())


def lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def place(release, root, name):
    (root / ".ldd").mkdir()
    shutil.copy(release / name, root / ".ldd")


def assert_still_taken(old, new):
    assert old["type"] == new["type"]
    assert set(old.get("enum", [])) <= set(new.get("enum", old.get("enum", [])))
    assert set(new.get("required", [])) <= set(old.get("required", []))
    for name, inner in old.get("properties", {}).items():
        assert_still_taken(inner, new["properties"][name])
    if "items" in old:
        assert_still_taken(old["items"], new["items"])


def test_this_release_and_its_store_format_are_on_record():
    header = (Path(__file__).parent / __version__ / "memory.db").read_bytes()
    assert int.from_bytes(header[60:64]) == FORMAT


@each_release
def test_no_tool_argument_command_flag_or_setting_has_gone(release):
    old, new = saved(release, "surface"), make.surface()
    for name, schema in old["tools"].items():
        assert_still_taken(schema, new["tools"][name])
    for command, options in old["commands"].items():
        now = new["commands"][command]
        assert options.keys() <= now.keys()
        assert all(options.get(name) for name, required in now.items() if required)
    assert set(old["settings"]) <= set(new["settings"])


@each_release
@pytest.mark.parametrize("source", ["store", "rebuilt store", "export"])
def test_what_was_stored_opens_whole(release, source, root):
    if source == "export":
        assert cli(root, "import", release / "export.jsonl").exit_code == 0
    else:
        place(release, root, "memory.db")
    if source == "rebuilt store":
        assert cli(root, "cot", "aggregate").exit_code == 0
    assert cli(root, "export", root / "again.jsonl").exit_code == 0
    old, new = lines(release / "export.jsonl"), lines(root / "again.jsonl")
    assert {line["kind"] for line in old} >= {"chain", "debate", "dialogue", "lesson"}
    for was, now in zip(old, new, strict=True):
        assert within(was | {"version": now["version"]}, now)
        if was["kind"] not in ("lesson", "delivery"):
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


@pytest.mark.parametrize("client", ["claude", "codex", "gemini"])
@pytest.mark.parametrize(
    "release",
    [each for each in RELEASES if (each / "installed.json").exists()],
    ids=lambda path: path.name,
)
def test_its_hook_lines_still_run_and_are_not_doubled(release, client, root):
    """Those of 0.1.0 are tested in tests/install/test_upgrade.py."""
    for name, text in saved(release, "installed").items():
        write(root / name, text.replace(make.PYTHON, sys.executable))
    teach(root)
    assert LESSON in fire(hooks_for("start", root, client)[0], root)
    ok(root, "install", client)
    assert len(hooks_for("start", root, client)) == 1
