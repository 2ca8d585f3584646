import json

import pytest

from ldd_mcp.errors import LddError
from ldd_mcp.runs import storage as run_storage
from ldd_mcp.runs.transfer import restore
from tests.support.client import cli
from tests.support.runs import CHECK, CLAIM, commit, git, run


def test_runs_travel_with_an_export_and_can_be_forgotten(root, tmp_path):
    commit(root, {"value.txt": "1"})
    failing = run(root, CHECK, *CLAIM)
    (root / "value.txt").write_text("2")
    passing = run(root, CHECK, *CLAIM[:3], "0.6", *CLAIM[4:])
    other, export = tmp_path / "other", tmp_path / "all.jsonl"
    git(tmp_path, "init", "-q", "other")
    assert cli(root, "export", export).exit_code == 0
    imported = cli(other, "import", export)
    assert imported.exit_code == 0, imported.output
    for item in (failing.id, passing.id, failing.chain_id, passing.chain_id):
        assert cli(other, "show", item).output == cli(root, "show", item).output
    assert cli(root, "forget", passing.id).exit_code == 0
    assert cli(root, "show", passing.id).exit_code == 1


@pytest.mark.parametrize(
    "change", [{"id": "c_1"}, {"status": "0"}, {"command": [1]}, {"at": None}, {"cited_by": "c"}]
)
def test_a_malformed_run_is_refused(workspace, change):
    item = {"id": "r_1", "at": "2026", "command": ["x"], "command_key": "k", "status": 0}
    with workspace.store.write() as db:
        with pytest.raises(LddError):
            restore(db, item | change)
        assert [restore(db, item), restore(db, item)] == [True, False]
        assert json.loads(json.dumps(list(run_storage.dump(db)))) == [item | {"cited_by": []}]


def test_a_failure_stored_in_format_4_is_not_compared_with_a_tree(root, workspace):
    commit(root, {"value.txt": "1"})
    failing = run(root, CHECK)
    with workspace.store.write() as db:
        old = run_storage.load(db, failing.id)._replace(fingerprint="0" * 32)
        run_storage.delete(db, old.id)
        run_storage.add(db, old)
    (root / "value.txt").write_text("2")
    assert run(root, CHECK).last_line.endswith(": passes")
