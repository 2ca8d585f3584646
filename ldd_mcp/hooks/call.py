"""One call of a hook: its payload, project, settings, lessons and conversation."""

from __future__ import annotations

import sys
import time
from functools import cached_property
from pathlib import Path

from ldd_mcp.config import Settings, load_settings
from ldd_mcp.hooks import faults
from ldd_mcp.hooks.conversation import Conversation
from ldd_mcp.project import find_project

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ldd_mcp.clients.hook_input import HookInput
    from ldd_mcp.instructions import StatedRules
    from ldd_mcp.lessons.lesson import Lesson
    from ldd_mcp.store.read_only import ReadOnlyStore

#: Seconds. Readers wait only while another process creates or recovers the store.
_LOCK_TIMEOUT = 0.05
#: Lessons from chains that have no topics. A prompt is matched against this many of the newest.
_CHAIN_LESSONS = 200


class HookCall:
    def __init__(self, event: str, hook: HookInput) -> None:
        self.event, self.hook = event, hook
        self.now = time.time()
        #: The main agent is "".
        self.audience = hook.subagent_id
        # The server found its project from the launch folder, wherever the agent has gone since.
        launched = find_project(start=Path(hook.launch_folder) if hook.launch_folder else None)
        moved = hook.cwd and hook.cwd != hook.launch_folder and launched.worktree_of(hook.cwd)
        self.project = moved or launched
        #: Bookkeeping. It waits for the reply, which must be out if the deadline cuts it short.
        self.after_reply: list[Callable[[], None]] = []
        self.settings = Settings()
        with faults.contained(event):
            self.settings = load_settings(self.project.config_path)

    @cached_property
    def conversation(self) -> Conversation:
        return Conversation(self.project, self.hook.conversation_id or self.hook.transcript)

    @cached_property
    def has_store(self) -> bool:
        path = self.project.store_path
        return path.is_file() and path.stat().st_size > 0

    @property
    def has_memory(self) -> bool:
        return self.has_store or self.project.team_lessons_path.exists()

    def store(self) -> ReadOnlyStore:
        from ldd_mcp.store.read_only import ReadOnlyStore

        return ReadOnlyStore(self.project, lock_timeout=_LOCK_TIMEOUT)

    @cached_property
    def lessons(self) -> dict[str, Lesson]:
        """By id, oldest first. If the store cannot be read, the team file's alone."""
        if not self.has_memory:
            return {}
        from ldd_mcp.lessons.active import active_lessons

        problems: list[str] = []
        others = _CHAIN_LESSONS if self.event in ("prompt", "subagent") else 0
        # Only the few that are shown need masking, and `quote` does that.
        lessons = active_lessons(self.project, others=others, problems=problems, masked=False)
        for problem in problems:
            faults.report(self.event, ascii(problem))
        return {lesson.id: lesson for lesson in lessons if lesson.text}

    def triggered_on(self, kind: str) -> list[Lesson]:
        """The lessons whose trigger reads an `edit`, or a `command`."""
        return [each for each in self.lessons.values() if each.has_trigger and each.on == kind]

    def client_has(self, lesson: Lesson) -> bool:
        """Whether an instruction file that the client loads by itself states the lesson."""
        return self._loaded_rules.include(lesson.text, lesson.origin)

    @cached_property
    def _loaded_rules(self) -> StatedRules:
        from ldd_mcp.instructions import StatedRules, files_matching

        client, root = self.hook.client, self.project.root
        # The project is not searched for nested files, so lessons must name theirs.
        named = {name for lesson in self.lessons.values() for name in lesson.instruction_files}
        names = {*files_matching(root, client.instruction_files), *filter(client.loads, named)}
        return StatedRules(root, names, follow_imports=client.follows_imports)


def respond(event: str, hook: HookInput) -> None:
    """Print the message of the module that is named after the event, in the client's form."""
    call = HookCall(event, hook)
    if not call.settings.hooks:
        return
    with call.conversation.update() as state:
        if not state.claim_event(event, hook.setup, call.now):
            return
    module = f"ldd_mcp.hooks.{event}"
    __import__(module)
    if text := sys.modules[module].message(call):
        print(hook.client.reply(event, text), flush=True)
    for task in call.after_reply:
        with faults.contained(event):
            task()
