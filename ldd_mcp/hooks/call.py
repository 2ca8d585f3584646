"""One call of a hook: its payload, project, settings, lessons and conversation."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from functools import cached_property, partial
from pathlib import Path

from ldd_mcp.clients.client import HookInput
from ldd_mcp.config import Settings, load_settings
from ldd_mcp.errors import StoreError
from ldd_mcp.hooks import faults
from ldd_mcp.hooks.conversation import Conversation
from ldd_mcp.instructions import StatedRules, files_matching
from ldd_mcp.lessons.deliveries import counting
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.sources import active_in
from ldd_mcp.project import find_project
from ldd_mcp.store.store import Store

#: Seconds. A count is given up after this. Reading waits only while a store is made or recovered.
_LOCK_TIMEOUT = 0.5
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
        self.store = Store(self.project, lock_timeout=_LOCK_TIMEOUT, in_hook=True)
        self.conversation = Conversation(self.project, hook.conversation_id or hook.transcript)
        #: Bookkeeping. It waits for the reply, which must be out if the deadline cuts it short.
        self.after_reply: list[Callable[[], object]] = []
        self.settings = Settings()
        with faults.contained(event):
            self.settings = load_settings(self.project.config_path)

    @cached_property
    def lessons(self) -> dict[str, Lesson]:
        """By id, oldest first. If the store cannot be read, the team file's alone."""
        problems: list[str] = []
        others = _CHAIN_LESSONS if self.event in ("prompt", "subagent") else 0
        # Only the few that are shown need masking, and `quote` does that.
        read = partial(
            active_in, project=self.project, others=others, problems=problems, masked=False
        )
        try:
            with self.store.read() if self.store.exists() else nullcontext() as db:
                lessons = read(db)
        except StoreError as error:
            problems.append(str(error))
            lessons = read(None)
        for problem in problems:
            faults.report(self.event, ascii(problem))
        return {lesson.id: lesson for lesson in lessons if lesson.text}

    def triggered_on(self, kind: str) -> list[Lesson]:
        """The lessons whose trigger reads an `edit`, or a `command`."""
        return [each for each in self.lessons.values() if each.has_trigger and each.on == kind]

    def client_has(self, lesson: Lesson) -> bool:
        """Whether an instruction file that the client loads by itself states the lesson."""
        return self._loaded_rules.include(lesson.text, lesson.origin)

    def count(
        self,
        route: str,
        text: str,
        lesson_ids: Iterable[str] = (),
        flagged: Sequence[counting.Flagged] = (),
    ) -> None:
        """Record a delivery, once the reply is out."""
        delivery = (route, len(text), list(lesson_ids), flagged, self.conversation.id)
        if text:
            self.after_reply.append(lambda: counting.record(self.store, *delivery))

    @cached_property
    def _loaded_rules(self) -> StatedRules:
        client, root = self.hook.client, self.project.root
        # The project is not searched for nested files, so lessons must name theirs.
        named = {name for lesson in self.lessons.values() for name in lesson.instruction_files}
        names = {*files_matching(root, client.instruction_files), *filter(client.loads, named)}
        return StatedRules(root, names, follow_imports=client.follows_imports)
