"""Measure ldd-mcp, an empty server on the same SDK, and two npm servers in one run.

python -m benchmarks.speed --data DIR [--quick]
"""

import argparse
import compileall
import json
import os
import platform
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean, median, quantiles

import ldd_mcp
from benchmarks.speed import team, workload
from benchmarks.speed.wire import Json, Wire
from benchmarks.speed.workload import Plans
from ldd_mcp.text import compact_json

PEERS = ("server-memory", "server-sequential-thinking")
FLOOR = [sys.executable, str(Path(__file__).with_name("floor.py"))]
CHAINS_A_ROUND = 20
#: The mean chain call may take this many times the empty server's.
TARGET = 3
QUICK = {"growth": 3, "rounds": 9, "calls": 10_000}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds the BIG-Bench chains")
    parser.add_argument("--chains", type=int, default=10_000, help="in the smaller store")
    parser.add_argument("--growth", type=int, default=10, help="the larger has this many times")
    parser.add_argument("--rounds", type=int, default=15, help="of starts, and of 20 chains")
    parser.add_argument("--calls", type=int, default=50_000, help="for the memory test")
    parser.add_argument("--quick", action="store_true", help=f"about five minutes: {QUICK}")
    parser.add_argument("--work", type=Path, help="a folder on the disk to measure")
    if parser.parse_args().quick:
        parser.set_defaults(**QUICK)
    options = parser.parse_args()
    # An installed package has its bytecode, and so do the SDK and the floor's imports.
    compileall.compile_dir(Path(ldd_mcp.__file__).parent, quiet=1)
    print(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}. "
        "Text: BIG-Bench Mistake (Tyen et al., Apache-2.0)."
    )
    with tempfile.TemporaryDirectory(dir=options.work) as folder:
        work, plans = Path(folder), Plans(options.data, seed=1)
        servers = {"floor": partial(Wire, FLOOR)} | _peers(work, plans, options.chains)
        servers["ldd, no store"] = partial(Wire, _serve(work))
        ours = []
        for count in (options.chains, options.chains * options.growth):
            root = work / str(count)
            lessons = workload.fill(root, plans, count)
            size = (root / ".ldd" / "memory.db").stat().st_size / 2**20
            print(f"{count:,} chains: {lessons:,} lessons, {size:.0f} MB", flush=True)
            ours.append(f"ldd, {count:,} chains")
            servers[ours[-1]] = partial(Wire, _serve(root))
        os.sync()
        print(f"One 4 KB write and sync on this disk: {_sync_ms(work):.2f} ms")
        _starts(servers, options.rounds)
        _calls(servers, ours, plans, options.rounds)
        _team(_serve(work / str(options.chains)), plans)
        _memory(servers["floor"], servers[ours[0]], plans, options.calls)


def _serve(root: Path) -> list[str]:
    return [sys.executable, "-m", "ldd_mcp", "serve", "--project", str(root)]


def _peers(work: Path, plans: Plans, entities: int) -> dict[str, partial[Wire]]:
    npm = shutil.which("npm") or sys.exit("The peers need Node.js and npm on PATH.")
    packages = [f"@modelcontextprotocol/{name}" for name in PEERS]
    subprocess.run([npm, "install", "--silent", "--prefix", work, *packages], check=True)
    graph = work / "graph.jsonl"
    with graph.open("w", encoding="utf-8") as lines:
        for number, plan in enumerate(islice(plans, entities)):
            lines.write(json.dumps({"type": "entity"} | _entity(f"chain {number}", plan)) + "\n")
    env = {"MEMORY_FILE_PATH": str(graph), "DISABLE_THOUGHT_LOGGING": "true"}
    peers = {}
    for name, package in zip(PEERS, packages, strict=True):
        home = work / "node_modules" / package
        print(name, json.loads((home / "package.json").read_text())["version"])
        peers[name] = partial(Wire, ["node", str(home / "dist" / "index.js")], env)
    return peers


def _entity(name: str, plan: workload.Plan) -> Json:
    # One step and not the whole chain, which favours the peer.
    return {"name": name, "entityType": workload.TASK_TYPE, "observations": plan.theses[:1]}


def _sync_ms(work: Path) -> float:
    times = []
    with (work / "sync").open("wb", buffering=0) as file:
        for _ in range(200):
            began = time.perf_counter()
            file.write(bytes(4096))
            os.fsync(file.fileno())
            times.append((time.perf_counter() - began) * 1000)
    return median(times)


def _starts(servers: dict[str, partial[Wire]], rounds: int) -> None:
    times: dict[str, list[float]] = {name: [] for name in servers}
    sizes = {}
    # In turns, so that a noisy minute falls on every server alike.
    for _ in range(rounds):
        for name, start in servers.items():
            with start() as wire:
                times[name].append(wire.start_ms)
                sizes[name] = len(compact_json(wire.tools).encode())
    print("\n| Start to tools/list | ms | × floor | Tool definitions, bytes |")
    print("|---|---|---|---|")
    for name, each in times.items():
        ratio = median(each) / median(times["floor"])
        print(f"| {name} | {median(each):.0f} | {ratio:.2f} | {sizes[name]:,} |", flush=True)


def _calls(
    servers: dict[str, partial[Wire]], ours: Sequence[str], plans: Plans, rounds: int
) -> None:
    with ExitStack() as stack:
        floor, memory, thinking, small, large = (
            stack.enter_context(servers[name]()) for name in ("floor", *PEERS, *ours)
        )
        sizes = []
        for round_ in range(rounds):
            batch = list(islice(plans, CHAINS_A_ROUND))
            for wire in (small, large):
                last_steps = [workload.play(wire.call, plan) for plan in batch]
                sizes += [len(compact_json(step).encode()) for step in last_steps]
            theses = [thesis for plan in batch for thesis in plan.theses]
            for thesis in theses:
                floor.call("echo", {"text": thesis})
            for number, thesis in enumerate(theses, start=1):
                place = {"thoughtNumber": number, "totalThoughts": len(theses)}
                thought = {"thought": thesis, "nextThoughtNeeded": True}
                thinking.call("sequentialthinking", place | thought)
            for number, plan in enumerate(batch[:5]):
                memory.call("search_nodes", {"query": plan.doubts[0]})
                entity = _entity(f"new {round_}.{number}", plan)
                memory.call("create_entities", {"entities": [entity]})
    print("\n| Call | Median, ms | p99, ms |\n|---|---|---|")
    for name, wire in zip(("floor", *PEERS), (floor, memory, thinking), strict=True):
        for tool, times in wire.times.items():
            print(f"| {name}: {tool} | {median(times):.2f} | {_p99(times):.1f} |")
    print(f"\n| {ours[0]} | Median, ms | p99, ms | {ours[1]}, ms |\n|---|---|---|---|")
    for tool, times in small.times.items():
        later = median(large.times[tool])
        print(f"| {tool} | {median(times):.2f} | {_p99(times):.1f} | {later:.2f} |")
    mean = fmean(took for times in small.times.values() for took in times)
    ratio = mean / fmean(floor.times["echo"])
    missed = "" if ratio <= TARGET else " (missed)"
    print(f"\nThe mean chain call: {mean:.2f} ms, {ratio:.2f} × the floor's (≤ {TARGET}){missed}")
    print(f"A log_step result without primers: median {median(sizes):.0f} bytes, most {max(sizes)}")


def _team(serve: Sequence[str], plans: Plans) -> None:
    load = team.run(serve, plans, agents=50, chains_each=10)
    print(
        f"\nHTTP, 50 agents at once: {len(load.times):,} calls, {len(load.errors)} errors, "
        f"{len(load.times) / load.seconds:.0f} calls a second, "
        f"median {median(load.times):.0f} ms, p99 {_p99(load.times):.0f} ms",
        *load.errors[:3],
        sep="\n",
        flush=True,
    )


def _memory(floor: partial[Wire], ours: partial[Wire], plans: Plans, calls: int) -> None:
    with floor() as wire:
        for _ in range(calls // 10):
            wire.call("echo", {"text": "x"})
        base = wire.megabytes()
    print(f"\n| Resident memory | MB | × floor |\n|---|---|---|\n| floor | {base:.1f} | |")
    with ours() as wire:
        for share in (0.1, 0.5, 1):
            while sum(map(len, wire.times.values())) < calls * share:
                workload.play(wire.call, next(plans))
            used = wire.megabytes()
            ratio = f"{used / base:.2f}"
            print(f"| ldd, after {calls * share:,.0f} calls | {used:.1f} | {ratio} |", flush=True)


def _p99(times: Sequence[float]) -> float:
    return quantiles(times, n=100, method="inclusive")[98]


main()
