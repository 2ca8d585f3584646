"""What `ldd-mcp run` adds to a command. Run: python -m benchmarks.run [FILES] [ROUNDS]"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.runs import CLAIM, commit, git

TARGET = 15
EDITED_FILES = 20
# -E also ignores PYTHONDONTWRITEBYTECODE, under which every start would compile again.
PYTHON = [sys.executable, "-E"]
RUN = [*PYTHON, "-m", "ldd_mcp", "run"]
COMMANDS = {
    "bare Python": [*PYTHON, "-c", "pass"],
    "true": ["true"],
    "run -- true": [*RUN, "--", "true"],
    "run -- false": [*RUN, "--", "false"],
    "run --claim -- true": [*RUN, *CLAIM, "--", "true"],
}


def make_repository(root: Path, files: int) -> None:
    git(root, "init", "-q")
    git(root, "config", "gc.auto", "0")
    sources = {f"src/p{n // 100}/m{n}.py": f"VALUE = {n}\n" * 100 for n in range(files)}
    commit(root, sources)
    # Git reads again any file that is as new as its index. In a real checkout few are.
    time.sleep(1.1)
    git(root, "status")
    for name in list(sources)[:EDITED_FILES]:
        (root / name).write_text("VALUE = None\n")


def timed(command: list[str], root: Path) -> tuple[float, float]:
    """Elapsed and processor milliseconds."""
    used, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    errors = subprocess.run(command, cwd=root, capture_output=True).stderr
    elapsed, now = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert (b"ldd: r_" in errors) == ("run" in command), errors
    return elapsed * 1000, (now.ru_utime + now.ru_stime - used.ru_utime - used.ru_stime) * 1000


def main(files: int = 10_000, rounds: int = 21) -> None:
    with tempfile.TemporaryDirectory() as folder:
        make_repository(Path(folder), files)
        # The first round creates the store, and is left out.
        results = [
            {name: timed(command, Path(folder)) for name, command in COMMANDS.items()}
            for _ in range(rounds + 1)
        ][1:]
    medians = {
        name: [statistics.median(each[name][kind] for each in results) for kind in (0, 1)]
        for name in COMMANDS
    }
    python, bare = medians.pop("bare Python"), medians.pop("true")
    print(f"{files:,} files, {EDITED_FILES} edited. A bare Python start takes {python[0]:.1f} ms.")
    print(f"The target for a plain run is {TARGET} starts.\n")
    print("| Command | Added ms | Python starts | The same, by processor time |\n|---|---|---|---|")
    for name, (elapsed, processor) in medians.items():
        starts = (elapsed - bare[0]) / python[0], (processor - bare[1]) / python[1]
        print(f"| `{name}` | {elapsed - bare[0]:.0f} | {starts[0]:.1f} | {starts[1]:.1f} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
