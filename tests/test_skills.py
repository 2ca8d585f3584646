import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from skills_ref import validate

from ldd_mcp import guides
from ldd_mcp.chain import red_flags
from ldd_mcp.config import Settings
from ldd_mcp.diff.file_kinds import is_own_file
from tests.support.client import connect
from tests.support.matching import within
from tests.support.runs import run

SKILL = guides.read("dialectical-cot/SKILL.md")
PROTOCOL = guides.read("dialectical-cot/references/protocol.md")
EXAMPLE = guides.read("dialectical-cot/references/example.md")
BUMP = re.search(r"```python\n(.*?)```", EXAMPLE, re.DOTALL)[1]
CALLS = re.findall(r"`(\w+)`:\n\n```json\n(.*?)```\n```json\n(.*?)```", EXAMPLE, re.DOTALL)
TWO_WORKERS = """
import sqlite3, threading
connect = lambda: sqlite3.connect("c.db", timeout=60, isolation_level=None)
db = connect()
db.executescript("PRAGMA journal_mode=WAL; DROP TABLE IF EXISTS counter")
db.execute("CREATE TABLE counter AS SELECT 0 AS n")
other = threading.Thread(target=lambda: bump(connect(), lambda: None))
bump(db, lambda: (other.start(), other.join(0.3)))
other.join()
assert db.execute("SELECT n FROM counter").fetchone() == (2,)
"""


@pytest.mark.parametrize("name", guides.skill_names())
def test_a_skill_is_valid_and_its_links_lead_somewhere(name):
    folder = guides.SKILLS / name
    assert validate(folder) == []
    for link in re.findall(r"\]\(([^)#]+)", (folder / "SKILL.md").read_text()):
        assert (folder / link).is_file()


def test_the_instructions_name_only_skills_that_exist():
    named = set(re.findall(r"`([a-z-]+)`", guides.instructions()))
    assert named
    assert named <= set(guides.skill_names())


def test_the_skill_quotes_the_defaults_and_names_every_flag():
    settings = Settings()
    assert f"`raw` < {settings.reject_threshold}" in PROTOCOL
    assert f"`predicted` ≥ {settings.commit_threshold}" in PROTOCOL
    assert f"has {settings.max_backtracks} backtracks" in PROTOCOL
    for flag in red_flags.NAMES:
        assert f"`{flag}`" in PROTOCOL


def test_the_skill_s_command_shows_a_fix(root):
    (root / "tests").mkdir()
    (root / "tests/test_pages.py").write_text("def test_full():\n    open('pages.py').close()\n")
    path = f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"  # noqa: PTH120
    environment = os.environ | {"PATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    assert run(root, ["pytest", "-q", "tests/test_pages.py"], env=environment).returncode == 1
    (root / "pages.py").touch()
    (command,) = re.findall(r"```sh\n(.*?)```", SKILL, re.DOTALL)
    done = subprocess.run(command, shell=True, cwd=root, env=environment, capture_output=True)
    assert b": fixed (" in done.stderr


async def test_the_worked_example_runs_as_printed(root, workspace):
    (root / "check.py").write_text(BUMP + TWO_WORKERS)
    assert run(root, [sys.executable, "check.py"]).returncode == 1
    (root / "check.py").write_text(BUMP.replace("BEGIN", "BEGIN IMMEDIATE") + TWO_WORKERS)
    run_id = run(root, [sys.executable, "check.py"]).id
    assert len(CALLS) == EXAMPLE.count("```json") / 2
    chain_id = None
    async with connect(workspace) as agent:
        for tool, arguments, expected in CALLS:
            filled = arguments.replace("CHAIN", str(chain_id)).replace("RUN", run_id)
            result = await agent.call(tool, **json.loads(filled))
            chain_id = chain_id or result["chain_id"]
            assert within(json.loads(expected.replace("CHAIN", chain_id)), result), result


def test_the_worked_examples_bug_is_real(tmp_path):
    scope = {}
    exec(BUMP, scope)
    options = {"database": tmp_path / "c.db", "timeout": 60, "isolation_level": None}
    with closing(sqlite3.connect(**options)) as one, closing(sqlite3.connect(**options)) as two:
        one.executescript("PRAGMA journal_mode=WAL; CREATE TABLE counter AS SELECT 0 AS n")
        with pytest.raises(sqlite3.OperationalError, match="database is locked") as caught:
            scope["bump"](one, lambda: scope["bump"](two, lambda: None))
    assert caught.value.sqlite_errorname == "SQLITE_BUSY_SNAPSHOT"


@pytest.mark.parametrize("name", guides.skill_names())
def test_an_installed_skills_examples_fire_no_trigger(name):
    assert is_own_file(f".agents/skills/{name}/SKILL.md")
    assert not is_own_file(f"src/skills/{name}/main.py")
    assert not is_own_file(".agents/skills/theirs/SKILL.md")
