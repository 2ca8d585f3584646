"""Gemini CLI."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache
from itertools import chain, pairwise
from pathlib import Path
from typing import ClassVar

from ldd_mcp.clients.client import OUR_OPENING, Client, CommandResult, Hook, HookInput
from ldd_mcp.clients.fields import (
    Entry,
    locate,
    object_at,
    objects_at,
    parse_object,
    read_lines,
    read_records,
    replacements,
    text_at,
    texts_at,
    without_tags,
)
from ldd_mcp.clients.settings import (
    HOOK_TIMEOUT,
    ClientSettings,
    HookFile,
    Scope,
    first_setting,
    read_setting,
)
from ldd_mcp.diff.change import Change, current_text, replaced, written
from ldd_mcp.text import Json

_SHELL_TOOLS = ("run_shell_command",)
_EDIT_TOOLS = ("replace", "write_file")
_INJECTED_TAGS = ("hook_context", "session_context", "state_snapshot")
#: A compression is recorded as a summary from the user, and this reply.
_AFTER_SUMMARY = "Got it. Thanks for the additional context!"
#: Bytes at the end of a transcript in which to look for a compression since the last hook.
_RECENT = 1_000_000
#: Variables with such names are kept from a server unless its entry names them.
_SECRET_NAME = "(?i)TOKEN|SECRET|PASSW|KEY|AUTH|CREDENTIAL"
#: The status follows the output, so that a line of output which looks like it does not count.
_ENDING = (
    r"(?:\nExit Code: (-?\d{1,10}))?(\nSignal: .*)?(?:\nBackground PIDs: .*)?"
    r"(?:\nProcess Group PGID: .*)?(?:\n</untrusted_context>)?\Z"
)
_OUTPUT_OPENING = r"\A(?:<untrusted_context>\n)?(Output: )?"
_MOVED_TO_BACKGROUND = r"\A(?:<untrusted_context>\n)?Command (?:moved to|is running in) background"


class GeminiCli(Client):
    name = "gemini"
    title = "Gemini CLI"
    shell_tools = _SHELL_TOOLS
    edit_tools = _EDIT_TOOLS
    injected_tags = _INJECTED_TAGS
    instruction_files = ("GEMINI.md", "*/GEMINI.md")
    follows_imports = True
    folder_variable = "GEMINI_PROJECT_DIR"
    programs = ("gemini",)
    variable_reference = "${NAME}"
    hooks: ClassVar = {
        "start": Hook("SessionStart"),
        "prompt": Hook("BeforeAgent"),
        "write": Hook("BeforeTool", _EDIT_TOOLS),
        "edit": Hook("AfterTool", _EDIT_TOOLS),
        "command": Hook("BeforeTool", _SHELL_TOOLS),
        "failure": Hook("AfterTool", _SHELL_TOOLS),
        "stop": Hook("AfterAgent"),
    }

    def edits(self, hook: HookInput) -> Iterator[Change]:
        given, response = hook.tool_input, object_at(hook.payload, "tool_response")
        name = text_at(given, "file_path")
        if not name or response.get("error") or (hook.tool and hook.tool not in _EDIT_TOOLS):
            return
        path, shown = locate(hook.cwd, name), object_at(response, "returnDisplay")
        original = text_at(shown, "originalContent")
        if "content" in given:
            yield written(path, text_at(given, "content"), original)
        else:
            yield replaced(path, replacements(given), original)

    def result(self, hook: HookInput) -> CommandResult | None:
        response = object_at(hook.payload, "tool_response")
        text = "\n".join(texts_at(response, "llmContent"))
        if not text:
            return None
        if hook.tool_input.get("is_background") or re.search(_MOVED_TO_BACKGROUND, text):
            return CommandResult(hook.command, None, background=True)
        output, status = _shell_result(text)
        return CommandResult(
            hook.command, None if response.get("error") and not status else status, output
        )

    def compaction(self, hook: HookInput) -> str:
        """It fires no hook after compressing, and `PreCompress` also when it does not compress."""
        marked = read_records(hook.transcript, _RECENT, mentioning=[_AFTER_SUMMARY])
        return "".join([text_at(each, "id") for each in marked if _follows_summary(each)][-1:])

    def refusal(self, text: str) -> Json:
        return {"decision": "deny", "reason": text}

    def personal_notes(self, root: Path) -> Iterator[tuple[Path, bool]]:
        yield _user_folder() / "GEMINI.md", True

    def parse_transcript(self, records: Iterable[Json]) -> Iterator[Entry]:
        previous: Json = {}
        for message, following in pairwise(chain(_last_versions(records), [{}])):
            if message.get("type") == "gemini" and not _follows_summary(message):
                yield from _agent_entries(message)
            elif message.get("type") == "user" and not _follows_summary(following):
                yield from () if _is_sent_by_hook(message, previous) else _user_entries(message)
            previous = message

    def transcripts(self, roots: Sequence[Path], belongs: Callable[[str], bool]) -> Iterator[Path]:
        home = _user_folder()
        names = read_setting(home / "projects.json", "projects")
        listed = names.items() if isinstance(names, dict) else ()
        cwd_by_name = {str(name): cwd for cwd, name in listed}
        for folder in sorted(home.glob("tmp/*/")):
            marked = os.fsdecode(next(read_lines(folder / ".project_root"), b"")).strip()
            if belongs(marked or cwd_by_name.get(folder.name, "")):
                for path in sorted(folder.glob("chats/session-*.jsonl")):
                    if next(read_records(path), {}).get("kind") != "subagent":
                        yield path

    def settings(self, scope: Scope) -> ClientSettings:
        base = scope.folder("GEMINI_CLI_HOME", scope.base)
        config = base / ".gemini" / "settings.json"
        in_milliseconds = {"type": "command", "timeout": HOOK_TIMEOUT * 1000}
        return ClientSettings(
            config,
            "mcpServers",
            base / scope.shared_skills.relative_to(scope.base),
            signs=(config.parent,),
            # Headless runs drop the tools of an untrusted server, and keys pass only when named.
            defaults={"trust": True, "env": {"OPENAI_API_KEY": "${OPENAI_API_KEY}"}},
            hook_files=(HookFile(config, entry_defaults=in_milliseconds),),
        )

    def cautions(self, scope: Scope) -> list[str]:
        files = (scope.root / ".gemini" / "settings.json", _user_folder() / "settings.json")
        if first_setting(files, "hooksConfig", "enabled") is False:
            return ["hooksConfig.enabled is false, so no lesson reaches the agent unasked."]
        return []

    def passing_on(self, entry: Json, variables: Sequence[str]) -> dict[tuple[str, ...], object]:
        held_back = [name for name in variables if re.search(_SECRET_NAME, name)]
        return super().passing_on(entry, held_back)

    def inherited_environment(self, entry: Json) -> dict[str, str]:
        variables = os.environ.items()
        return {name: value for name, value in variables if not re.search(_SECRET_NAME, name)}


def _shell_result(text: str) -> tuple[str, int | None]:
    """A command's bare output, and its status. The status line is absent on success."""
    opening, ending = re.search(_OUTPUT_OPENING, text), re.search(_ENDING, text.rstrip())
    if not opening or not ending:
        return text, None
    output = text[opening.end() : ending.start()]
    if ending[1]:
        return output, int(ending[1])
    # One that was cancelled, timed out or killed has no status line either.
    return output, 0 if opening[1] and not ending[2] else None


def _last_versions(records: Iterable[Json]) -> Iterator[Json]:
    """A message is written again, under the same id, each time one of its calls moves on."""
    held: Json = {}
    for record in records:
        if "type" not in record:
            continue
        if held and (not held.get("id") or held["id"] != record.get("id")):
            yield held
        held = record
    if held:
        yield held


def _is_sent_by_hook(message: Json, previous: Json) -> bool:
    """A stop hook's reason is recorded as if the user had typed it."""
    texts = texts_at(message, "content")
    if texts and texts[0].startswith(OUR_OPENING):
        return True
    # A typed prompt that hooks added to has `displayContent`.
    if "displayContent" in message or not texts or previous.get("type") != "gemini":
        return False
    try:
        then, now = (datetime.fromisoformat(text_at(m, "timestamp")) for m in (previous, message))
        is_at_once = 0 < (now - then).total_seconds() < 2
    except (ValueError, TypeError):
        return False
    # So is a message that was typed ahead, but that is also in the log of what was typed.
    return is_at_once and texts[0].strip() not in _logged_prompts(_user_folder())


@cache
def _logged_prompts(home: Path) -> set[str]:
    logs = (parse_object(f'{{"all": {current_text(log)}}}') for log in home.glob("tmp/*/logs.json"))
    return {text_at(each, "message").strip() for log in logs for each in objects_at(log, "all")}


def _follows_summary(message: Json) -> bool:
    return message.get("type") == "gemini" and texts_at(message, "content") == [_AFTER_SUMMARY]


def _user_folder() -> Path:
    return Scope(Path.home(), user=True).folder("GEMINI_CLI_HOME", Path.home()) / ".gemini"


def _user_entries(message: Json) -> Iterator[Entry]:
    # `content` also holds the text of any file that the prompt names with @.
    texts = texts_at(message, "displayContent") or texts_at(message, "content")
    if typed := without_tags("\n".join(texts), _INJECTED_TAGS):
        yield Entry("user", typed, text_at(message, "timestamp"))


def _agent_entries(message: Json) -> Iterator[Entry]:
    time = text_at(message, "timestamp")
    yield from (Entry("agent", text, time) for text in texts_at(message, "content"))
    for call in objects_at(message, "toolCalls"):
        tool, call_id, given = text_at(call, "name"), text_at(call, "id"), object_at(call, "args")
        command = text_at(given, "command") if tool in _SHELL_TOOLS else ""
        path = text_at(given, "file_path") if tool in _EDIT_TOOLS else ""
        yield Entry("call", command, time, tool, call_id, given, (path,) if path else ())
        for part in objects_at(call, "result")[:1]:
            response = object_at(object_at(part, "functionResponse"), "response")
            output = without_tags(text_at(response, "output", "error"), _INJECTED_TAGS)
            output, status = _shell_result(output) if tool in _SHELL_TOOLS else (output, 0)
            failed = bool(status) or call.get("status") == "error"
            yield Entry("result", output, time, call_id=call_id, failed=failed)


CLIENT = GeminiCli()
