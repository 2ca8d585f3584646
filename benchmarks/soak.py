"""The fault tests at full size. On Linux, from the repository's root: python -m benchmarks.soak"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from tests.faults import crowd, extremes
from tests.faults.wire import OPENING, Gone, Wire

_CALL_SECONDS = 10


def stampede(root: Path) -> str:
    calls = 0
    for n in range(5):
        project = root / str(n)
        subprocess.run(["git", "init", "-q", project], check=True)
        calls += crowd.run("stampede", project, 16, 10)
        assert not subprocess.check_output(["git", "status", "--porcelain", "-uall"], cwd=project)
    return f"5 new stores, 16 processes each: all {calls:,} calls stored, git status clean"


def kills(root: Path) -> str:
    return f"200 kills: all {crowd.run('kills', root, 200):,} acknowledged calls stored"


def births(root: Path) -> str:
    return f"40 kills as a store is made: all {crowd.run('births', root, 40):,} calls stored"


def disk(root: Path) -> str:
    """Fills a 2 MB file system that only a private mount namespace can see."""
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = 'mount -t tmpfs -o size=2m soak "$0"'
    if subprocess.run([*private, mount, root], capture_output=True, check=False).returncode:
        return "skipped: this system allows no private mount"
    code = "import sys; from benchmarks.soak import fill; print(fill(sys.argv[1]))"
    command = [*private, f'{mount} && exec "$1" -c "$2" "$0"', str(root), sys.executable, code]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def fill(folder: str) -> str:
    assert os.path.ismount(folder)
    ballast, calls = Path(folder, "ballast"), []
    ballast.write_bytes(bytes(2**20))
    with Wire(folder) as server:
        while isinstance(result := server.attempt("prime_antithesis", **OPENING), dict):
            calls.append(["prime_antithesis", result["chain_id"]])
        assert "full or failing disk" in result, result
        assert server.call("cot_health")["open"]
        ballast.unlink()
        calls.append(["prime_antithesis", server.open_chain()])
    return f"refused when full, went on with room: all {crowd.audit(folder, calls)} calls stored"


def _capped(root: Path, play: Callable[[Any], object]) -> str:
    with extremes.Capped(root, _CALL_SECONDS) as server:
        try:
            play(server)
        except Gone as error:
            raise AssertionError(f"the cap ended call {len(server.costs) + 1}") from error
        status = Path(f"/proc/{server.process.pid}/status").read_text()
    peak = int(status.partition("VmHWM:")[2].split()[0]) // 1024
    seconds, tool = max(server.costs)
    return f"{len(server.costs)} calls: at most {seconds:.2f} CPU s ({tool}) and {peak} MB"


def texts(root: Path) -> str:
    return _capped(root, lambda server: [extremes.everywhere(server, t) for t in extremes.NASTY])


def chain(root: Path) -> str:
    return _capped(root, lambda server: extremes.heavy_chain(server, 200))


def debate(root: Path) -> str:
    return _capped(root, lambda server: extremes.heavy_debate(server, 9))


def dialogue(root: Path) -> str:
    return _capped(root, lambda server: extremes.heavy_dialogue(server, 2))


PARTS = {f.__name__: f for f in (stampede, kills, births, disk, texts, chain, debate, dialogue)}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts: tuple[str, ...]) -> None:
    failed = False
    for name in parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            try:
                said = PARTS[name](Path(folder))
            except AssertionError as error:
                said, failed = f"FAILED: {error}", True
        click.echo(f"{name:9} {said}")
    sys.exit(failed)


if __name__ == "__main__":
    main()
