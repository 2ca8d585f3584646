"""How `review` grows with the size of a change. Run: python -m benchmarks.review [LINES...]

The triggers are the 120 in data/trigger_lessons.jsonl. The change is this project's own source,
written as one file of each size and as files of 100 lines, under paths that the triggers cover.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

HERE = Path(__file__).parent
ROUNDS = 3


def make_project(root: Path, lines: int, lines_a_file: int) -> None:
    subprocess.run(["git", "init", "-q", root], check=True)
    rows = map(json.loads, (HERE / "data/trigger_lessons.jsonl").read_text("utf-8").splitlines())
    fields = ("lesson", "topics", "when", "unless", "paths")
    team = [json.dumps({name: row[name] for name in fields if row.get(name)}) for row in rows]
    (root / ".ldd").mkdir()
    (root / ".ldd/lessons.jsonl").write_text("\n".join(team) + "\n", "utf-8")
    sources = sorted((HERE.parent / "ldd_mcp").rglob("*.py"))
    source = cycle(line for path in sources for line in path.read_text("utf-8").splitlines(True))
    (root / "datasette").mkdir()
    for number in range(lines // lines_a_file):
        with (root / f"datasette/file{number}.py").open("w", encoding="utf-8") as file:
            file.writelines(islice(source, lines_a_file))
    subprocess.run(["git", "add", "-A"], cwd=root, check=True)


def measure(root: Path) -> tuple[float, float, float, int]:
    """Elapsed seconds, CPU seconds, peak megabytes, and the number of findings."""
    command = [sys.executable, "-m", "ldd_mcp", "review", "--format=json", f"--project={root}"]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        report = json.load(process.stdout)
        _, _, used = os.wait4(process.pid, 0)
    if report.get("warnings"):
        raise SystemExit(f"Not every trigger ran: {report['warnings']}")
    megabytes = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    elapsed = time.perf_counter() - started
    return elapsed, used.ru_utime + used.ru_stime, megabytes, len(report["findings"])


def main(sizes: list[int]) -> None:
    print("| Lines | Files | Seconds | × the first | CPU seconds | Peak MB | Findings |")
    print("|---|---|---|---|---|---|---|")
    for in_one_file in (True, False):
        first = None
        for lines in sizes:
            lines_a_file = lines if in_one_file else 100
            with tempfile.TemporaryDirectory() as folder:
                make_project(Path(folder), lines, lines_a_file)
                rounds = [measure(Path(folder)) for _ in range(ROUNDS)]
            elapsed, cpu, megabytes, findings = map(statistics.median, zip(*rounds, strict=True))
            first = first or elapsed
            print(
                f"| {lines:,} | {lines // lines_a_file:,} | {elapsed:.2f} | {elapsed / first:.1f} "
                f"| {cpu:.2f} | {megabytes:.0f} | {findings:,} |"
            )


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [1000, 10_000, 100_000])
