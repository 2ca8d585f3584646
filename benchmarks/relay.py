"""Characters that a debate or a dialogue costs its caller. Run: python -m benchmarks.relay"""

import subprocess
import tempfile
from pathlib import Path

import anyio

from ldd_mcp.project import find_project
from ldd_mcp.workspace import Workspace
from tests.support import relay
from tests.support.client import connect
from tests.support.debate import furnish

DEBATES = (("5 turns", 5, False), ("9 turns", 9, False), ("9 turns, 5 rulings", 9, True))


async def measure(way: str) -> None:
    for name, turns, stubborn in DEBATES:
        for play in (relay.refereed_debate, relay.delegated_debate):
            characters = await in_new_project(way, play, turns=turns, stubborn=stubborn)
            print(f"{way:<6}{play.__name__:<18}{name:<20}{characters:>8,}")
    for name, options in (("6 turns", {}), ("6 turns, compact", {"compact": True})):
        characters = await in_new_project(way, relay.dialogue, **options)
        print(f"{way:<6}{'dialogue':<18}{name:<20}{characters:>8,}")


async def in_new_project(way: str, play, **options) -> int:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        await anyio.run_process(["git", "init", "-q", root], stdout=subprocess.DEVNULL)
        furnish(root)
        if way == "shell":
            return (await play(relay.by_shell(root), **options))[0]
        with Workspace(find_project(root)) as workspace:
            async with connect(workspace) as agent:
                return (await play(relay.by_tool(agent), **options))[0]


if __name__ == "__main__":
    for way in ("tool", "shell"):
        anyio.run(measure, way)
