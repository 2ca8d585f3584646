import json
import re
import shlex
import sqlite3
import sys
from contextlib import closing

import pytest
from skills_ref import validate

from ldd_mcp import guides
from ldd_mcp.chain import red_flags
from ldd_mcp.config import Settings
from tests.support.client import connect
from tests.support.matching import within

SKILL = guides.read("dialectical-cot/SKILL.md")
EXAMPLE = guides.read("dialectical-cot/references/example.md")
BUMP = re.search(r"```python\n(.*?)```", EXAMPLE, re.DOTALL)[1]
CALLS = re.findall(r"`(\w+)`:\n\n```json\n(.*?)```\n```json\n(.*?)```", EXAMPLE, re.DOTALL)
TWO_WORKERS = """
import sqlite3, threading
connect = lambda: sqlite3.connect("c.db", timeout=60, isolation_level=None)
db = connect()
db.executescript("PRAGMA journal_mode=WAL; CREATE TABLE counter AS SELECT 0 AS n")
other = threading.Thread(target=lambda: bump(connect(), lambda: None, "BEGIN IMMEDIATE"))
bump(db, other.start, "BEGIN IMMEDIATE")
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
    assert f"`raw` < {settings.reject_threshold}" in SKILL
    assert f"`predicted` ≥ {settings.commit_threshold}" in SKILL
    assert f"has {settings.max_backtracks} backtracks" in SKILL
    for flag in red_flags.NAMES:
        assert f"`{flag}`" in SKILL


async def test_the_worked_example_runs_as_printed(root, workspace):
    (root / "check.py").write_text(BUMP + TWO_WORKERS)
    workspace.checks["tests"] = shlex.join([sys.executable, "check.py"])
    assert len(CALLS) == EXAMPLE.count("```json") / 2
    chain_id = None
    async with connect(workspace) as agent:
        for tool, arguments, expected in CALLS:
            result = await agent.call(tool, **json.loads(arguments.replace("CHAIN", str(chain_id))))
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
