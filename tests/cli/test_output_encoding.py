import json
import os
import subprocess

import pytest

from tests.support.chains import finished
from tests.support.client import PROGRAM, connect

TEXT = "Map é → 😀 first"


@pytest.mark.parametrize("encoding", ["cp1252", "cp437"])
async def test_commands_print_to_a_pipe_in_a_narrow_encoding(root, workspace, encoding):
    async with connect(workspace) as agent:
        await finished(agent, False, TEXT, lesson=TEXT, failure_mode="a→b")
    with workspace.store.read() as db:
        (chain_id,) = db.execute("SELECT id FROM records").fetchone()

    def printed(*words):
        env = os.environ | {"PYTHONIOENCODING": encoding, "LDD_PROJECT": str(root)}
        done = subprocess.run([*PROGRAM, *words], env=env, capture_output=True, check=True)
        return done.stdout.decode(encoding)

    assert "Map é \\u2192" in printed("show", chain_id)
    assert "Map é \\u2192" in printed("lessons")
    health = json.loads(printed("call", "cot_health", json.dumps({"chain_id": chain_id})))
    assert health["chain"]["steps"][0]["thesis"] == TEXT
