"""A hook's payload, in the same terms for every client."""

from __future__ import annotations

import os
import sys
from functools import cached_property

from ldd_mcp.clients.fields import object_at, text_at

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ldd_mcp.clients.client import Client
    from ldd_mcp.clients.edits import Edit
    from ldd_mcp.clients.fields import Json


class HookInput:
    """Text that the payload lacks is empty. What takes work to find is found on first use."""

    def __init__(self, client: Client, payload: Json) -> None:
        self.client = client
        self.payload = payload
        self.conversation_id = text_at(payload, "session_id", "sessionId", "conversation_id")
        self.subagent_id = text_at(payload, "agent_id")
        self.cwd = text_at(payload, "cwd")
        #: Where the client was started, which is where its server looked for the project.
        self.launch_folder = environment(client.folder_variable) or self.cwd
        self.transcript = text_at(payload, "transcript_path")
        #: The agent has lost what it was told earlier in this conversation.
        self.compacted = payload.get("source") in ("compact", "clear")
        self.resumed = payload.get("source") == "resume"
        self.prompt = text_at(payload, "prompt")
        self.tool = text_at(payload, "tool_name")
        self.tool_input = object_at(payload, "tool_input")
        # Some clients ignore a hook's matcher, and a patch may come in a field named `command`.
        is_shell = not self.tool or self.tool in client.shell_tools
        self.command = text_at(self.tool_input, "command") if is_shell else ""
        #: The agent is only running because a stop hook sent it back.
        self.stop_active = bool(payload.get("stop_hook_active"))
        self.interrupted = bool(payload.get("is_interrupt"))

    @cached_property
    def edits(self) -> list[Edit]:
        """The files that an edit tool has just changed. An edit may only have removed lines."""
        return list(self.client.edits(self))

    @cached_property
    def failure(self) -> str | None:
        """A failed command's output, without its exit status. None unless it is known to fail."""
        if self.interrupted or (self.tool and self.tool not in self.client.shell_tools):
            return None
        return self.client.failure(self)

    @property
    def setup(self) -> str:
        """Differs between two set-ups, such as the plugin and `install`, that both run a hook."""
        words = sys.orig_argv
        program = words[: words.index("hook")] if "hook" in words else words[:1]
        named = [word for word in words if word.startswith("--client")]
        return " ".join([*program, *named, environment("CLAUDE_PLUGIN_ROOT")])

    @property
    def process(self) -> str:
        """Names this run of the client, where it says. A resumed conversation gets a new one."""
        return environment(self.client.process_variable)


def environment(name: str) -> str:
    """A variable's value. Some clients pass an unset `${NAME}` through as it is."""
    value = os.environ.get(name, "").strip() if name else ""
    return "" if value.startswith("${") else value
