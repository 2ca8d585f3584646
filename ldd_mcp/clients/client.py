"""The coding clients, and what each one's record holds. The defaults are what most share."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import ClassVar, NamedTuple

from ldd_mcp.clients.fields import Entry, locate, object_at, read_records, text_at, without_tags
from ldd_mcp.clients.settings import ClientSettings, PlacedHook, Scope
from ldd_mcp.diff.change import Change
from ldd_mcp.project import from_environment
from ldd_mcp.text import Json, checksum

CLIENT_NAMES = ("claude", "codex", "gemini", "copilot", "cursor", "vscode", "opencode")
#: Whose hook it is when the command line names no client.
DEFAULT_CLIENT = "claude"
#: These also run hooks that were written for the default client.
_BORROWERS = ("codex", "cursor", "copilot")

#: `write` comes before an edit tool, and `failure` after every shell command.
EVENTS = ("start", "subagent", "prompt", "write", "edit", "command", "failure", "stop")
#: How each message of our own hooks begins.
OUR_OPENING = "ldd: "


def load_client(name: str) -> Client:
    """The record of one of `CLIENT_NAMES`. Raises KeyError for any other name."""
    if name not in CLIENT_NAMES:
        raise KeyError(name)
    client: Client = import_module(f"ldd_mcp.clients.{name}").CLIENT
    return client


def all_clients() -> list[Client]:
    return [load_client(name) for name in CLIENT_NAMES]


def sender(name: str, payload: Json) -> Client:
    """The client that sent `payload` to a hook whose command line says `name`."""
    named = load_client(name)
    if name != DEFAULT_CLIENT or named.recognizes(payload):
        return named
    return next(
        (other for other in map(load_client, _BORROWERS) if other.recognizes(payload)), named
    )


class Client:
    name: str
    title: str
    #: False for a record written from the client's documents, and never run against it.
    tried = True
    #: The client that its hook lines name, if it shares them with another.
    shares_hooks_of = ""
    #: By our event's name. An event that the client cannot deliver is absent.
    hooks: ClassVar[Mapping[str, Hook]] = {}
    shell_tools: tuple[str, ...] = ()
    edit_tools: tuple[str, ...] = ()
    #: How much of a hook's text reaches the model uncut, as `size` counts it.
    context_limit = 9_500
    counts_bytes = False
    #: False if the text of the start hook may never reach the model.
    start_arrives = True
    #: The tags around what the client adds to a user's message.
    injected_tags: tuple[str, ...] = ()
    #: Globs, from the project's root, of the files that the client puts in the agent's context.
    instruction_files: tuple[str, ...] = ()
    #: What it loads instead, in a project that has none of the files named without a `*` above.
    fallback_instructions = ""
    #: Whether it also loads the files that an instruction file names with `@path`.
    follows_imports = False
    #: The environment variable in which a hook is given the launch folder.
    folder_variable = ""
    #: Its names on PATH.
    programs: tuple[str, ...] = ()
    #: False if it opens a connection with `initialize`, as before protocol 2026-07-28.
    discovers_servers = False
    #: It gives a server almost none of the user's environment.
    bare_environment = False
    #: How an entry's `env` refers to a variable that the client would otherwise hold back.
    variable_reference = ""
    #: The hooks of our plugin, from the plugin's root, if the client takes the plugin.
    plugin_hooks = ""
    #: The command that lists its hooks with their trust, which an update of the plugin can end.
    app_server: tuple[str, ...] = ()

    # Hooks.

    def recognizes(self, payload: Json) -> bool:
        """Whether the payload has a field that only this client sends."""
        return False

    def answers(self, event: str, payload: Json) -> bool:
        return event in self.hooks

    def read(self, payload: Json) -> HookInput:
        return HookInput(self, payload)

    def edits(self, hook: HookInput) -> Iterable[Change]:
        return ()

    def targets(self, hook: HookInput) -> Iterable[str]:
        if hook.tool and hook.tool not in self.edit_tools:
            return ()
        return [text_at(hook.tool_input, "file_path", "notebook_path", "filePath", "path")]

    def result(self, hook: HookInput) -> CommandResult | None:
        return None

    def compaction(self, hook: HookInput) -> str:
        return ""

    def size(self, text: str) -> int:
        return len(text.encode(errors="replace")) if self.counts_bytes else len(text)

    def shows_notice(self, event: str) -> bool:
        return True

    def printed(self, fields: Json, notice: str) -> str:
        fields = fields | ({"systemMessage": notice} if notice else {})
        return json.dumps(fields) if fields else ""

    def message(self, event: str, text: str) -> Json:
        """A refusal before a tool, a send-back at `stop`, and else added context."""
        if event in ("write", "command"):
            return self.refusal(text)
        return self.block(text) if event == "stop" else self.context(event, text)

    def context(self, event: str, text: str) -> Json:
        return self._event_output(event, additionalContext=text)

    def refusal(self, text: str) -> Json:
        return self._event_output(
            "command", permissionDecision="deny", permissionDecisionReason=text
        )

    def block(self, text: str) -> Json:
        return {"decision": "block", "reason": text}

    def _event_output(self, event: str, **fields: str) -> Json:
        return {"hookSpecificOutput": {"hookEventName": self.hooks[event].name, **fields}}

    # Instruction files and transcripts.

    def instructions(self, root: Path) -> tuple[str, ...]:
        """Globs of the files that the client loads by itself in this project."""
        named = (root / name for name in self.instruction_files if "*" not in name)
        falls_back = self.fallback_instructions and not any(map(os.path.exists, named))
        return (*self.instruction_files, *([self.fallback_instructions] if falls_back else ()))

    def loads(self, path: str, root: Path) -> bool:
        """Whether the client reads this file by itself. `path` is from the project's root."""
        return any(fnmatchcase(path, pattern) for pattern in self.instructions(root))

    def personal_notes(self, root: Path) -> Iterator[tuple[Path, bool]]:
        """Rules that it keeps outside the project, and whether each file holds for all projects."""
        return iter(())

    def entries(
        self, path: str | Path, *, last_bytes: int | None = None, mentioning: Sequence[str] = ()
    ) -> Iterator[Entry]:
        """A transcript, in order. With `mentioning`, only lines that hold one of those words."""
        return self.parse_transcript(read_records(path, last_bytes, mentioning))

    def parse_transcript(self, records: Iterable[Json]) -> Iterator[Entry]:
        return iter(())

    def transcripts(self, roots: Sequence[Path], belongs: Callable[[str], bool]) -> Iterator[Path]:
        """Conversations held at or below `roots`, in a folder that `belongs` accepts."""
        return iter(())

    # Settings.

    def settings(self, scope: Scope) -> ClientSettings:
        raise NotImplementedError

    def registrations(self) -> list[tuple[str, Hook]]:
        """Each hook to set up, with our name for its event."""
        return list(self.hooks.items())

    def server_keys(self, argv: list[str]) -> Json:
        """How a server's entry gives its command."""
        return {"command": argv[0], "args": argv[1:]}

    def passing_on(self, entry: Json, variables: Sequence[str]) -> dict[tuple[str, ...], object]:
        """What to set in a server's entry, by key path, so that it gets these variables."""
        unset = [name for name in variables if name not in object_at(entry, "env")]
        reference = self.variable_reference
        return {("env", name): reference.replace("NAME", name) for name in unset if reference}

    def inherited_environment(self, entry: Json) -> dict[str, str]:
        """What a server gets besides HOME, PATH and the entry's own `env`."""
        return dict(os.environ)

    def cautions(self, scope: Scope) -> list[str]:
        """What in the client's own settings may keep a sound entry from the agent."""
        return []

    def hook_cautions(self, source: Path | None, hooks: Sequence[PlacedHook]) -> list[str]:
        """The same for the hooks in one file. With no `source`, they are the plugin's."""
        return []

    def plugin_folder(self, root: Path) -> Path | None:
        """Where the client keeps our plugin, if it is installed and on."""
        return None


class Hook:
    """The client's name for one of our events, and the tools that it should fire for."""

    def __init__(self, name: str, tools: Sequence[str] = ()) -> None:
        self.name = name
        self.matcher = "|".join(tools)


class HookInput:
    """A hook's payload, in the same terms for every client. Text that it lacks is empty."""

    def __init__(self, client: Client, payload: Json) -> None:
        self.client = client
        self.payload = payload
        self.conversation_id = text_at(payload, "session_id", "sessionId", "conversation_id")
        self.subagent_id = text_at(payload, "agent_id")
        self.cwd = text_at(payload, "cwd")
        #: Where the client was started, which is where its server looked for the project.
        self.launch_folder = from_environment(client.folder_variable) or self.cwd
        self.transcript = text_at(payload, "transcript_path")
        self.resumed = payload.get("source") == "resume"
        self.prompt = without_tags(text_at(payload, "prompt"), client.injected_tags)
        self.tool = text_at(payload, "tool_name")
        self.tool_input = object_at(payload, "tool_input")
        # Some clients ignore a hook's matcher, and a patch may come in a field named `command`.
        is_shell = not self.tool or self.tool in client.shell_tools
        self.command = text_at(self.tool_input, "command") if is_shell else ""
        #: The agent is only running because a stop hook sent it back.
        self.stop_active = bool(payload.get("stop_hook_active"))
        self.interrupted = bool(payload.get("is_interrupt"))

    @cached_property
    def edits(self) -> list[Change]:
        """What an edit tool has just changed. Paths are absolute."""
        return list(self.client.edits(self))

    @cached_property
    def targets(self) -> list[str]:
        """The absolute paths that an edit tool is about to write, move or delete."""
        return [str(locate(self.cwd, name)) for name in self.client.targets(self) if name]

    @cached_property
    def result(self) -> CommandResult | None:
        """How a shell command ended. None for another tool, and if the user interrupted it."""
        if self.interrupted or (self.tool and self.tool not in self.client.shell_tools):
            return None
        return self.client.result(self)

    @property
    def call_id(self) -> str:
        """The same before and after a command. Its text stands in where the client has no id."""
        digest = checksum(self.command)
        return text_at(self.payload, "tool_use_id") or f"{self.subagent_id}/{digest:x}"

    @property
    def command_folder(self) -> str:
        """Where a command is about to start."""
        named = text_at(self.tool_input, "workdir", "dir_path", "working_directory")
        return str(locate(self.cwd, named))

    @property
    def typed(self) -> bool:
        """False for a prompt that is the client's own notice, or our stop message sent back."""
        is_notice = not self.prompt and text_at(self.payload, "prompt").strip()
        return not is_notice and not self.prompt.startswith(OUR_OPENING)

    @cached_property
    def compaction(self) -> str:
        """Names the latest compaction that fired no `start`, if there has lately been one."""
        return self.client.compaction(self)

    def reply(self, event: str, text: str, notice: str = "") -> str:
        """What the hook prints. `text` is for the agent, and `notice` for the user alone."""
        client = self.client
        fields = client.message(event, text) if text else {}
        # A reply must name the event that fired, and one of ours may answer several.
        fired = self.payload.get("hook_event_name")
        names = [hook.name for ours, hook in client.registrations() if ours == event]
        if "hookSpecificOutput" in fields and fired in names:
            fields["hookSpecificOutput"]["hookEventName"] = fired
        return client.printed(fields, notice if client.shows_notice(event) else "")

    @property
    def setup(self) -> str:
        """Differs between two set-ups, such as the plugin and `install`, that both run a hook."""
        words = sys.orig_argv
        program = words[: words.index("hook")] if "hook" in words else words[:1]
        named = [word for word in words if word.startswith("--client")]
        return " ".join([*program, *named, from_environment("CLAUDE_PLUGIN_ROOT") or ""])


class CommandResult(NamedTuple):
    command: str
    status: int | None
    """Of the whole line. None if the client does not tell, or the command is still running."""
    output: str = ""
    cut: bool = False
    """Some of the output is missing."""
    background: bool = False
