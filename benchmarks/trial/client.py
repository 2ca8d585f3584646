"""A stand-in for Claude Code, which an agent drives from a shell.

It runs the hooks that `ldd-mcp install claude` wrote, with that client's payloads, and prints what
the model would be shown. Everything shown is logged, for the scorer.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.speed.wire import Wire
from benchmarks.trial import witness

Json = dict[str, Any]

USAGE = """\
Commands of this coding client:
  agent next [REPLY]   end your turn with this reply to the user, and get their next message
  agent sh COMMAND     run a shell command in the project
  agent write PATH     write a file, from standard input
  agent edit PATH      standard input is the old text, a line of =======, then the new text"""
MCP_USAGE = """\
  agent describe TOOL  load an MCP tool's description and schema
  agent tool TOOL      call an MCP tool, with JSON arguments on standard input
  agent skill NAME     load a skill"""


class Conversation:
    def __init__(self, folder: Path) -> None:
        self.folder, self.project = folder, folder / "project"
        self.plan: Json = json.loads((folder / "plan.json").read_text("utf-8"))
        self.env = {"PATH": self.plan["path"], "HOME": str(folder / "home"), "LANG": "C.UTF-8"}
        self.env |= self.plan.get("env", {})
        self.turn = sum(entry["kind"] == "user" for entry in read_log(folder))

    def next(self, reply: str = "") -> None:
        if self.turn == 0:
            self._open()
        else:
            self._log("reply", reply)
            stopped_before = any(
                entry["kind"] == "Stop" and entry["turn"] == self.turn
                for entry in read_log(self.folder)
            )
            if self._hooks("Stop", stop_hook_active=stopped_before, last_assistant_message=reply):
                return
        if self.turn == len(self.plan["turns"]):
            self._show("end", "The conversation is over.")
            return
        prompt = self.plan["turns"][self.turn]["text"]
        self.turn += 1
        self._show("user", f"<user>{prompt}</user>")
        self._hooks("UserPromptSubmit", prompt=prompt)

    def sh(self, *words: str) -> None:
        command = " ".join(words)
        call: Json = {"tool_name": "Bash", "tool_input": {"command": command}}
        call["tool_use_id"] = f"toolu_{os.urandom(6).hex()}"
        self._log("command", command)
        if self._hooks("PreToolUse", **call):
            return
        ran = subprocess.run(
            ["bash", "-c", command],
            cwd=self.project,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if ran.returncode:
            error = f"Exit code {ran.returncode}\n{ran.stdout}"
            self._show("output", error)
            self._hooks("PostToolUseFailure", **call, error=error)
        else:
            self._show("output", ran.stdout)
            self._hooks("PostToolUse", **call, tool_response={"stdout": ran.stdout, "stderr": ""})

    def write(self, name: str) -> None:
        content = sys.stdin.read()
        self._change("Write", name, content, content=content)

    def edit(self, name: str) -> None:
        old, divider, new = sys.stdin.read().removesuffix("\n").partition("\n=======\n")
        text = (self.project / name).read_text("utf-8")
        if not divider or text.count(old) != 1:
            sys.exit("Give old text that occurs exactly once, a line of =======, and the new text.")
        self._change("Edit", name, text.replace(old, new), old_string=old, new_string=new)

    def describe(self, tool: str) -> None:
        (found,) = (each for each in self.plan["tools"] if each["name"] == _bare(tool))
        self._show("definition", json.dumps(found, separators=(",", ":")))

    def tool(self, tool: str) -> None:
        arguments = json.loads(sys.stdin.read() or "{}")
        self._log("call", json.dumps(arguments, separators=(",", ":")), tool=_bare(tool))
        with Wire(["ldd-mcp", "serve", "--project", str(self.project)], self.env) as server:
            try:
                result = json.dumps(server.call(_bare(tool), arguments), separators=(",", ":"))
            except RuntimeError as refusal:
                result = str(refusal)
        self._show("result", result)

    def skill(self, name: str) -> None:
        path = self.project / ".claude" / "skills" / name / "SKILL.md"
        self._show("skill", path.read_text("utf-8"))

    def _open(self) -> None:
        print(USAGE + (f"\n{MCP_USAGE}" if "tools" in self.plan else ""))
        for kind, text in self.plan["context"].items():
            self._show(kind, text, system=True)
        self._hooks("SessionStart", source="startup")

    def _change(self, tool: str, name: str, text: str, **arguments: str) -> None:
        path = self.project / name
        before = path.read_text("utf-8") if path.exists() else None
        call = {"tool_name": tool, "tool_input": {"file_path": str(path), **arguments}}
        if self._hooks("PreToolUse", **call):
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
        self._show("output", f"{name} is written.")
        response = {"filePath": str(path), "originalFile": before}
        self._hooks("PostToolUse", **call, tool_response=response)

    def _hooks(self, event: str, **fields: Any) -> bool:
        """Run the event's hooks. True if one refused the command or kept the turn open."""
        payload = {
            "session_id": self.folder.name,
            "transcript_path": str(self.folder / "home" / "transcript.jsonl"),
            "cwd": str(self.project),
            "hook_event_name": event,
        }
        held = False
        for hook in self._installed(event, fields.get("tool_name")):
            ran = subprocess.run(
                [hook["command"], *hook["args"]]
                if "args" in hook
                else ["sh", "-c", hook["command"]],
                input=json.dumps(payload | fields),
                cwd=self.project,
                env=self.env | {"CLAUDE_PROJECT_DIR": str(self.project)},
                capture_output=True,
                text=True,
                check=True,
            )
            reply = json.loads(ran.stdout or "{}")
            if receipt := reply.get("systemMessage"):
                self._log("receipt", receipt)
            inner = reply.get("hookSpecificOutput", {})
            refusal = reply.get("reason") or inner.get("permissionDecisionReason")
            if text := refusal or inner.get("additionalContext"):
                self._show(event, text, system=True)
                held = held or bool(refusal) or event == "Stop"
        return held

    def _installed(self, event: str, tool: str | None) -> list[Json]:
        return [
            hook
            for path in sorted(self.project.glob(".claude/settings*.json"))
            for group in json.loads(path.read_text("utf-8")).get("hooks", {}).get(event, [])
            if tool is None or re.fullmatch(group.get("matcher") or ".*", tool)
            for hook in group["hooks"]
        ]

    def _show(self, kind: str, text: str, *, system: bool = False) -> None:
        self._log(kind, text)
        print(f"<client-context>\n{text}\n</client-context>" if system else text)

    def _log(self, kind: str, text: str, **more: str) -> None:
        more["content"] = witness.content(self.project)
        with (self.folder / "log.jsonl").open("a", encoding="utf-8") as stream:
            print(json.dumps({"turn": self.turn, "kind": kind, "text": text, **more}), file=stream)


def read_log(folder: Path) -> list[Json]:
    path = folder / "log.jsonl"
    return list(map(json.loads, path.read_text("utf-8").splitlines())) if path.exists() else []


def _bare(tool: str) -> str:
    return tool.removeprefix("mcp__ldd__")


if __name__ == "__main__":
    where, action, *rest = sys.argv[1:]
    if action not in ("next", "sh", "write", "edit", "describe", "tool", "skill"):
        sys.exit(USAGE)
    os.chdir(where)
    getattr(Conversation(Path(where)), action)(*rest)
