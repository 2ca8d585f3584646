import asyncio
import json
import random
import shutil
import subprocess
from copy import deepcopy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldd_mcp import browse
from ldd_mcp.calibration import storage as calibration_storage
from ldd_mcp.chain import storage as chain_storage
from ldd_mcp.chain.auto import batch_attempts
from ldd_mcp.chain.stats.aggregate import rebuild
from ldd_mcp.errors import LddError
from ldd_mcp.jsonl import entries
from ldd_mcp.learn import dismissals
from ldd_mcp.lessons import storage as lesson_storage
from ldd_mcp.lessons.deliveries import transfer as deliveries
from ldd_mcp.project import find_project
from ldd_mcp.runs import storage as run_storage
from ldd_mcp.runs.run import Run
from ldd_mcp.store import records
from ldd_mcp.store.database import now
from ldd_mcp.transfer import dialogue_files
from ldd_mcp.transfer import export as transfer_export
from ldd_mcp.transfer import import_ as transfer_import
from ldd_mcp.workspace import Workspace
from tests.report.example import CASES, furnished
from tests.support.chains import doubt, finished, open_chain, primers, settled, step
from tests.support.client import cli, connect
from tests.transfer.test_ldd_trace import as_lines, trace


def acting(root, act):
    async def run():
        with Workspace(find_project(root)) as workspace:
            async with connect(workspace) as agent:
                return await act(agent)

    return asyncio.run(run())


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Every kind of record, and lessons that were rated, edited, retired and deleted."""
    root = furnished(tmp_path_factory.mktemp("history"))

    async def more(agent):
        for name in ("kept", "edited", "retired", "deleted"):
            await finished(agent, False, f"Guess {name}", lesson=f"{name} {name[::-1]}\u2028ü")
        amended = await finished(agent, True)
        verdict = {"correct": False, "evidence": "It broke later", "amend": True}
        await agent.call("log_outcome", chain_id=amended, **verdict)
        opened = await agent.call(
            "prime_antithesis", task="T", task_type="code", thesis="Guess kept"
        )
        rated = settled("confirmed", primer_id=opened["primers"][0]["id"])
        own = settled("confirmed", "A lock is held twice", failure_mode="Dead lock")
        await step(agent, opened["chain_id"], "Guess kept", antitheses=[rated, own])

        trigger = {"when": r"token = \w+", "bad": "token = abc", "good": "token = read()"}
        await agent.call("log_lesson", lesson="Read tokens late.", topics=["auth"], **trigger)

    acting(root, more)
    with Workspace(find_project(root)) as workspace, workspace.store.write() as db:
        named = {each.text.split(" ")[0]: each for each in lesson_storage.listing(db)}
        lesson_storage.change(
            db, workspace.project, named["edited"].id, {"text": "Reworded by a person"}
        )
        lesson_storage.change(db, workspace.project, named["retired"].id, {"retired": True})
        lesson_storage.delete(db, workspace.project, named["deleted"].id)
        run_storage.add(db, Run("r_ab12", now(), ("pytest", "-q"), "key", 1, "1 failed"))
        run_storage.cite(db, "r_ab12", records.newest(db, 1)[0]["id"])
        attempt = batch_attempts.FinishedAttempt(key="task", ended="complete", calls=3)
        dismissals.restore(db, {"id": "AGENTS.md#3bc95c2bfe02"})
        batch_attempts.save(db, attempt)
        told = {"id": "t_ab12", "at": "2026-05-06T09:30:00Z", "route": "brief", "characters": 80}
        deliveries.restore(db, {"kind": "message", **told, "lessons": [named["kept"].id]})
    return root


@pytest.fixture
def source(history, tmp_path):
    return shutil.copytree(history, tmp_path / "source")


def exported(root):
    assert cli(root, "export").exit_code == 0
    return root / ".ldd" / "cot_traces.jsonl"


def items(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def saved(path, *values):
    path.write_text("".join(json.dumps(value) + "\n" for value in values))
    return path


def health(root):
    return json.loads(cli(root, "cot", "health", "--json").stdout)


def calibrator(root, task_type="code"):
    with Workspace(find_project(root)) as workspace, workspace.store.read() as db:
        return [calibration_storage.load(db, task_type, agent) for agent in (None, "ldd_trace")]


def rebuilt(root):
    with Workspace(find_project(root)) as workspace:
        rebuild(workspace.store)
    return root


def test_a_round_trip_loses_nothing(source, root):
    first = exported(source)
    assert cli(root, "import", first).exit_code == 0
    assert exported(root).read_bytes() == first.read_bytes()
    assert {item["kind"] for item in items(first)} == set(transfer_export.KINDS)
    assert health(root) == health(source)
    assert calibrator(root, "debugging") == calibrator(source, "debugging")
    assert cli(root, "import", first).stdout.startswith("Imported nothing new. Already here: 18 ch")
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=root) == b""

    async def recall(agent):
        asked = [(case[3], "debugging") for case in CASES]
        asked += [(f"Guess {name}", "code") for name in ("kept", "edited", "retired", "deleted")]
        return [await primers(agent, thesis, task_type=kind) for thesis, kind in asked]

    recalled = acting(root, recall)
    assert recalled == acting(source, recall)
    assert "Reworded by a person" in str(recalled)


def test_the_order_of_lines_does_not_matter(source, root, tmp_path):
    first = exported(source)
    cli(root, "import", saved(tmp_path / "reversed", *reversed(items(first))))
    assert exported(root).read_bytes() == first.read_bytes()


@pytest.mark.parametrize("store_exists", [False, True])
def test_a_backup_holds_all_that_an_export_does(source, root, tmp_path, store_exists):
    cli(source, "backup", tmp_path / "backup.db")
    if store_exists:
        with Workspace(find_project(root)) as workspace, workspace.store.write():
            pass
    assert cli(root, "restore", tmp_path / "backup.db").exit_code == 0
    assert exported(root).read_bytes() == exported(source).read_bytes()


def test_a_chain_whose_only_step_was_held_back_is_imported(root, tmp_path):
    async def hesitate(agent):
        chain_id = await open_chain(agent)
        assert (await step(agent, chain_id, prior=0.6))["decision"] == "revise"
        await agent.call("log_outcome", chain_id=chain_id, correct=True, evidence="Ran it")

    acting(root, hesitate)
    assert cli(tmp_path, "import", exported(root)).stdout == "Imported 1 chain.\n"


def close(root, chain_id, correct):
    said = {"chain_id": chain_id, "correct": correct, "evidence": "Ran it", "lesson": "Late news"}
    acting(root, lambda agent: agent.call("log_outcome", **said))


def test_a_chain_closed_elsewhere_catches_up_and_never_goes_back(source, root, tmp_path):
    earlier = shutil.copy(exported(source), tmp_path / "earlier")
    cli(root, "import", earlier)
    for item in health(source)["open"]:
        if item["kind"] == "chain":
            close(source, item["id"], False)
    assert "Brought up to date: 2 chains" in cli(root, "import", exported(source)).stdout
    assert cli(root, "import", earlier).exit_code == 0
    assert health(root) == health(source)
    assert calibrator(root, "debugging") == calibrator(source, "debugging")
    assert exported(root).read_bytes() == exported(source).read_bytes()


def test_a_conflict_is_named_and_left_alone(source, root):
    cli(root, "import", exported(source))
    chain_id = next(item["id"] for item in health(source)["open"] if item["kind"] == "chain")
    close(source, chain_id, False)
    close(root, chain_id, True)
    before = health(root)
    result = cli(root, "import", exported(source))
    assert result.exit_code == 1
    assert f"chain {chain_id} differs" in result.stderr
    assert health(root) == before
    cli(root, "forget", chain_id)
    assert cli(root, "import", exported(source)).exit_code == 0
    assert health(root) == health(source)


def test_a_newer_export_is_refused_whole_and_never_overwritten(source, root, tmp_path):
    *rest, last = items(exported(source))
    newer = saved(tmp_path / "newer", *rest, last | {"version": 2})
    result = cli(root, "import", newer)
    assert (result.exit_code, "Upgrade ldd-mcp" in result.stderr) == (1, True)
    assert not (root / ".ldd").exists()
    assert "another release" in cli(source, "export", newer).stderr


@pytest.mark.parametrize("after_ours", [False, True])
@pytest.mark.parametrize(
    ("theirs", "advice"), [(as_lines(trace()), "ldd-mcp import"), ("notes", "Move it away")]
)
def test_export_never_overwrites_what_others_wrote(source, after_ours, theirs, advice):
    path = source / ".ldd" / "cot_traces.jsonl"
    content = (exported(source).read_bytes() if after_ours else b"") + theirs.encode()
    path.write_bytes(content)
    result = cli(source, "export")
    assert (result.exit_code, advice in result.stderr) == (1, True)
    assert path.read_bytes() == content


def test_a_line_appended_during_the_export_survives(source, monkeypatch):
    path, dump = exported(source), transfer_export.dump_lessons

    def meanwhile(*arguments):
        with path.open("a") as stream:
            stream.write(as_lines(trace()))
        return dump(*arguments)

    monkeypatch.setattr(transfer_export, "dump_lessons", meanwhile)
    assert "during the export" in cli(source, "export").stderr
    assert items(path)[-1] == trace()


def test_a_lost_store_does_not_empty_its_export(source, root, tmp_path):
    path = exported(source)
    assert "has no store" in cli(root, "export", path).stderr
    assert items(path)
    assert "an empty store" in cli(root, "export", tmp_path / "new").stdout
    assert cli(root, "import", tmp_path / "new").exit_code == 0
    assert not (root / ".ldd").exists()


def test_a_lessons_file_is_written_and_read(source, root):
    assert "Commit it" in cli(source, "export", "--lessons").stdout
    path = source / ".ldd" / "lessons.jsonl"
    path.write_text("oops\n" + path.read_text())
    assert "line 1: is not valid JSON" in cli(root, "import", path).stderr
    assert cli(root, "import", path).stdout.startswith("Imported nothing new. Already here")
    taught = {item["text"][:7]: item["retired"] for item in items(exported(root))}
    assert (taught["Reworde"], taught["retired"]) == (False, True)


def test_a_saved_dialogue_is_read(source, root, tmp_path):
    dialogue_id = next(each["id"] for each in items(exported(source)) if each["kind"] == "dialogue")
    with Workspace(find_project(source)) as workspace:
        dialogue_files.save(workspace, dialogue_id, tmp_path / "talk.json")
    assert cli(root, "import", tmp_path / "talk.json").stdout == "Imported 1 dialogue.\n"
    assert cli(root, "show", dialogue_id).stdout == cli(source, "show", dialogue_id).stdout


def of_year(tmp_path, year, chains=40):
    made = (
        trace(ended_at=f"{year}-03-01T00:{n:02}:00Z", actual_correct=n % 3 > year % 2)
        for n in range(chains)
    )
    return saved(tmp_path / str(year), *made)


def test_older_chains_are_each_learned_once_and_in_order(root, tmp_path, monkeypatch):
    cli(root, "import", of_year(tmp_path, 2026))
    learned, learn = [], calibration_storage.learn
    monkeypatch.setattr(calibration_storage, "learn", lambda *all: learned.append(1) or learn(*all))
    cli(root, "import", of_year(tmp_path, 2025))
    assert len(learned) == 80
    assert calibrator(root) == calibrator(rebuilt(root))


def test_an_import_that_was_killed_is_finished_by_the_next(root, tmp_path, monkeypatch):
    cli(root, "import", of_year(tmp_path, 2026))
    with monkeypatch.context() as patch:
        patch.setattr(calibration_storage, "catch_up", lambda *_: None)
        cli(root, "import", of_year(tmp_path, 2025))
    behind = calibrator(root)
    cli(root, "import", of_year(tmp_path, 2025))
    assert behind != calibrator(root) == calibrator(rebuilt(root))


def test_others_may_write_while_old_chains_are_learned(root, tmp_path, monkeypatch):
    cli(root, "import", of_year(tmp_path, 2026))
    learn = calibration_storage.learn

    def meanwhile(*arguments):
        monkeypatch.setattr(calibration_storage, "learn", learn)
        acting(root, lambda agent: finished(agent, False))
        with Workspace(find_project(root)) as other, other.store.write() as db:
            chain_storage.remove(db, next(chain_storage.scan(db)))
        return learn(*arguments)

    monkeypatch.setattr(calibration_storage, "learn", meanwhile)
    assert cli(root, "import", of_year(tmp_path, 2025)).exit_code == 0
    assert calibrator(root) == calibrator(rebuilt(root))


def places(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


GONE = object()
ODD = [GONE, None, True, False, 0, 1, -1, 2, 0.5, 1e-320, 1e300, 10**30, float("inf"), [], {}, [[]]]
ODD += [
    "",
    " ",
    "\0",
    "\ud800",
    "1",
    "A",
    "p1",
    "reject",
    "confirmed",
    "open",
    "none",
    "x" * 30_000,
]
ODD += [{"\udc00": 1}, ["x"], "9999-12-31T23:59:59-12:00", "2026-01-01", "l_abcdef", "lesson"]


@pytest.fixture(scope="module")
def samples(history, tmp_path_factory):
    path = tmp_path_factory.mktemp("samples") / "all"
    with Workspace(find_project(history)) as workspace:
        transfer_export.export(workspace, path)
    found = items(path)
    others = [item for item in found if item["kind"] != "chain"]
    return [*others, *[item for item in found if item["kind"] == "chain"][-4:], trace()]


async def go_on_with(agent, ids):
    moves = {
        "c": [
            ("cot_health", {}),
            ("log_step", {"thesis": "Go on", "prior": 0.9, "antitheses": [doubt()]}),
            ("log_outcome", {"correct": False, "evidence": "Ran it", "amend": True}),
        ],
        "d": [("run_dialectic", {})],
        "s": [("run_socratic", {"message": "Go on", "positions": ["One more"]})],
    }
    names = {"c": "chain_id", "d": "debate_id", "s": "dialogue_id"}
    for each in ids:
        for tool, arguments in moves.get(each[0], ()):
            result = await agent.client.call_tool(tool, arguments | {names[each[0]]: each})
            assert "a fault of its own" not in result.content[0].text
    await primers(agent, "Guess kept")


@settings(max_examples=8)
@given(st.integers().map(random.Random))
def test_nothing_imported_can_break_another_command(samples, tmp_path_factory, chance):
    root, lines = tmp_path_factory.mktemp("fuzzed"), deepcopy(samples)
    for line in lines:
        *parents, key = chance.choice([at for at in places(line) if at != ("version",)])
        for parent in parents:
            line = line[parent]
        if (value := chance.choice(ODD)) is GONE:
            del line[key]
        else:
            line[key] = deepcopy(value)
    with Workspace(find_project(root)) as workspace:
        transfer_import.import_file(workspace, saved(root / "in", *lines))
        with workspace.store.read() as db:
            ids = [each["id"] for each in records.newest(db, 99)]
            ids += [each.id for each in lesson_storage.listing(db)]
        assert all(browse.markdown(workspace, each) for each in ids)
    for words in (["cot", "health"], ["report"], ["cot", "aggregate"], ["export"]):
        assert cli(root, *words).exit_code == 0
    acting(root, lambda agent: go_on_with(agent, ids))
    again = cli(root, "import", exported(root))
    assert (again.stdout.split(".")[0], again.stderr) == ("Imported nothing new", "")


@given(st.binary(max_size=80) | st.text('{}[]",:\n\r\\ 1etask\ufeff', max_size=60).map(str.encode))
def test_any_bytes_are_read_as_values_or_faults(tmp_path, data):
    (tmp_path / "any").write_bytes(data)
    try:
        found = list(entries(tmp_path / "any"))
    except LddError:
        found = []
    assert [entry.line for entry in found] == sorted(entry.line for entry in found)
    assert all(entry.fault is None or entry.value is None for entry in found)


@pytest.mark.parametrize(
    ("edit", "fault"),
    [
        ({"step_type": "Root Cause"}, None),
        ({"step_type": " - "}, ".step_type needs 1 to 200"),
        ({"thesis": "x" * 20_001}, ".thesis is over 20,000"),
        ({"files": ["a.py"] * 101}, ".files has over 100"),
        ({"number": 3}, ".number is out of order"),
        ({"decision": "reject", "joined": True}, ".joined is of a rejected step"),
    ],
    ids=range(6),
)
def test_an_edited_step_is_held_to_the_tools_limits(source, root, edit, fault):
    chain = next(item for item in items(exported(source)) if item.get("state") == "complete")
    next(event for event in chain["events"] if event["kind"] == "step")["body"] |= edit
    result = cli(root, "import", saved(root / "edited", chain))
    if fault:
        assert (result.exit_code, fault in result.stderr) == (1, True)
    else:
        assert "- Type: root_cause" in cli(root, "show", chain["id"]).stdout
