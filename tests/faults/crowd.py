"""Many writers and sudden deaths, at any size. Each writer is a real process, forked from this
one so that it starts at once, and it calls the tools' own handlers."""

import gc
import json
import math
import os
import random
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections import Counter
from contextlib import closing
from itertools import count
from pathlib import Path

import anyio

from ldd_mcp.chain import storage as chain_storage
from ldd_mcp.chain.stats.aggregate import rebuild
from ldd_mcp.lessons import storage as lesson_storage
from ldd_mcp.project import find_project
from ldd_mcp.server.tool import Call
from ldd_mcp.server.tools import TOOLS
from ldd_mcp.store import records
from ldd_mcp.workspace import Workspace

_WORDS = "cache tenant cron zone retry socket index cursor buffer locale mutex proxy".split()  # noqa: SIM905


async def play(workspace, rounds, acknowledge):
    chance = random.Random(os.getpid())

    async def call(tool, **arguments):
        result = await TOOLS[tool].run(Call(workspace, f"agent{os.getpid() % 3}"), arguments)
        acknowledge([tool, arguments.get("chain_id") or result["chain_id"]])
        return result

    for _ in range(rounds) if rounds else count():
        thesis, risk, lesson = (" ".join(chance.sample(_WORDS, 5)) for _ in range(3))
        opened = await call("prime_antithesis", task="Mend it", task_type="code", thesis=thesis)
        chain = {"chain_id": opened["chain_id"]}
        doubt = {"text": f"Caller {chance.random()} ignores it", "probability": 0.1, "impact": 0.5}
        step = {"thesis": thesis, "synthesis": risk, "step_type": "fix", "antitheses": [doubt]}
        await call("log_step", **chain, **step, prior=chance.choice([0.6, 0.8, 0.95]))
        failure = {"answer": "2", "failure_mode": "race", "lesson": lesson}
        outcome = failure if chance.random() < 0.3 else {"answer": "1"}
        await call("log_outcome", **chain, **outcome, ground_truth="1")


class Writer:
    def __init__(self, root, rounds, gate=None):
        self.heard, told = os.pipe()
        self.said = b""
        self.pid = os.fork()
        if self.pid:
            os.close(told)
            return
        status = 1
        try:
            if gate:
                os.close(gate[1])
                os.read(gate[0], 1)
            with Workspace(find_project(root)) as workspace:
                anyio.run(play, workspace, rounds, lambda ack: os.write(told, _line(ack)))
            status = 0
        except Exception:  # noqa: BLE001 - the child must never return into its parent's code
            traceback.print_exc()
        finally:
            os._exit(status)

    def wait_for(self, calls):
        while self.said.count(b"\n") < calls and (more := os.read(self.heard, 65_536)):
            self.said += more

    def end(self):
        """Its exit status, and the calls that it had acknowledged."""
        self.wait_for(math.inf)
        os.close(self.heard)
        calls = [json.loads(line) for line in self.said.splitlines()]
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1]), calls

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        status, calls = self.end()
        assert status == -signal.SIGKILL, "a writer failed before it was killed"
        return calls


def _line(value):
    return json.dumps(value).encode() + b"\n"


def stampede(root, processes, rounds):
    """They all open one new store at the same moment."""
    gate = os.pipe()
    writers = [Writer(root, rounds, gate) for _ in range(processes)]
    for end in gate:
        os.close(end)
    ends = [writer.end() for writer in writers]
    assert [status for status, _ in ends] == [0] * processes
    return audit(root, [call for _, calls in ends for call in calls])


def kills(root, number, side_by_side=3):
    """Writers share a store, and one after another dies at a random moment of its work."""
    chance, calls, writers = random.Random(0), [], []
    try:
        for left in range(number, 0, -1):
            # Now and then all die, so that the next finds a log that nobody holds.
            if not writers:
                writers = [Writer(root, 0) for _ in range(min(side_by_side, left))]
            writers[0].wait_for(chance.randrange(6))
            time.sleep(chance.uniform(0, 0.05))
            calls += writers.pop(0).kill()
    finally:
        for writer in writers:
            writer.kill()
    return audit(root, calls)


def births(root, number):
    """Each time, the process that is making a new store dies, and another takes over."""
    chance, total = random.Random(0), 0
    for n in range(number):
        project = Path(root, f"birth{n}")
        project.mkdir()
        writer = Writer(project, 0)
        while not (project / ".ldd" / "memory.db").exists():
            time.sleep(0.0002)
        time.sleep(chance.uniform(0, 0.03) * chance.random())
        calls = writer.kill()
        status, more = Writer(project, 1).end()
        assert status == 0
        total += audit(project, calls + more)
    return total


def audit(root, calls):
    """Holds the store to every acknowledged call, and gives their number."""
    with Workspace(find_project(root)) as workspace:
        with workspace.store.read() as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            assert not db.execute("PRAGMA foreign_key_check").fetchall()
            for chain_id, made in Counter(chain_id for _, chain_id in calls).items():
                chain = chain_storage.load(db, chain_id)
                assert made < 2 or len(chain.steps) == 1
                assert made < 3 or chain.outcome is not None
        before = derived(workspace)
        with workspace.store.read() as db:
            stored = sum(1 for _ in records.scan(db, "chain"))
        assert rebuild(workspace.store) == stored
        assert derived(workspace) == before
    assert not list(workspace.project.folder.glob("*orphan*"))
    return len(calls)


def derived(workspace):
    call = Call(workspace, "agent0")
    scored = {"task_type": "code", "prior": 0.8, "antitheses": []}
    health = anyio.run(TOOLS["cot_health"].run, call, {})["task_types"]
    predicted = anyio.run(TOOLS["quant_synthesis"].run, call, scored)
    with workspace.store.read() as db:
        tallies = db.execute("SELECT * FROM tallies WHERE value").fetchall()
        return health, predicted, tallies, list(lesson_storage.listing(db))


def integrity(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA integrity_check").fetchone()[0]


def run(scenario, root, *sizes):
    """Run a scenario from a fresh process, which has no threads and so may fork."""
    done = subprocess.run(
        [sys.executable, "-m", "tests.faults.crowd", scenario, root, *map(str, sizes)],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return int(done.stdout)


if __name__ == "__main__":
    # Imports everything once, instead of in every child.
    with tempfile.TemporaryDirectory() as scratch, Workspace(find_project(scratch)) as warm:
        anyio.run(play, warm, 5, lambda ack: None)
    for thread in set(threading.enumerate()) - {threading.current_thread()}:
        thread.join()
    gc.freeze()
    scenarios = {"stampede": stampede, "kills": kills, "births": births}
    print(scenarios[sys.argv[1]](sys.argv[2], *map(int, sys.argv[3:])))
