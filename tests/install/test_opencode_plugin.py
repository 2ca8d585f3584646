"""The plugin under Node, with a stand-in for ldd-mcp that answers each hook with its own input."""

import json
import os
import shutil
import subprocess

import pytest

from tests.install.setups import ok
from tests.support.project_files import write

NODE = shutil.which("node")
pytestmark = pytest.mark.skipif(NODE is None, reason="needs Node")

ECHO = """#!/bin/sh
printf '{"systemMessage": "for you", "text": "%s %s"}' "$2" "$(sed 's/["\\\\]//g')"
"""
HOST = """
import { LddMcp } from "./plugin.mjs";
const seen = [];
const client = {
  tui: { showToast: async ({ body }) => seen.includes(body.message) || seen.push(body.message) },
  session: { promptAsync: async ({ body }) => seen.push(body.parts[0].text) },
};
const hooks = await LddMcp({ client, directory: process.cwd() });
const event = (type, properties) => hooks.event({ event: { type, properties } });
const before = (tool, sessionID) =>
  hooks["tool.execute.before"]({ tool, sessionID }, { args: {} })
    .catch((error) => seen.push(error.message));
STEPS
console.log(JSON.stringify(seen));
"""


def drive(root, steps, program=ECHO):
    ok(root, "install", "opencode")
    shutil.copy(root / ".opencode/plugins/ldd-mcp.js", root / "plugin.mjs")
    (root / ".git/ldd-mcp/launch").unlink()
    write(root / "bin/ldd-mcp", program).chmod(0o755)
    write(root / "host.mjs", HOST.replace("STEPS", steps))
    env = {"PATH": f"{root / 'bin'}:{os.defpath}"}
    done = subprocess.run([NODE, "host.mjs"], cwd=root, env=env, capture_output=True, check=True)
    return json.loads(done.stdout)


def test_a_stop_sends_the_agent_back_and_knows_a_second_or_interrupted_one(root):
    steps = """
    await event("session.idle", { sessionID: "s" });
    await event("session.error", { sessionID: "s", error: { name: "MessageAbortedError" } });
    await event("session.idle", { sessionID: "s" });"""
    toast, first, second = drive(root, steps)
    assert toast == "for you"
    assert "stop_hook_active:false,is_interrupt:false" in first
    assert "stop_hook_active:true,is_interrupt:true" in second


def test_a_subagent_s_tools_are_refused_within_its_parent_s_conversation(root):
    steps = """
    await event("session.created", { info: { id: "sub", parentID: "s" } });
    for (const tool of ["bash", "read", "edit"]) await before(tool, "sub");
    await event("session.idle", { sessionID: "sub" });"""
    _, command, edit = drive(root, steps)
    assert command.startswith("command {session_id:s,agent_id:sub")
    assert edit.startswith("write ")


def test_the_brief_is_in_every_request(root):
    steps = """
    for (const sessionID of ["s", "s"]) {
      await hooks["experimental.chat.system.transform"]({ sessionID }, { system: seen });
    }"""
    assert [text.split()[0] for text in drive(root, steps)[1:]] == ["start", "start"]


def test_a_hook_that_fails_refuses_nothing(root):
    assert drive(root, 'await before("bash", "s");', "#!/bin/sh\necho oops; exit 2\n") == []
