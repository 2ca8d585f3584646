"""One call of a hook: its payload, project, settings, lessons and conversation, and its reply.

Most shell commands change nothing, so the store, lessons and triggers are imported on first use.
"""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ldd_mcp.clients.client import HookInput
from ldd_mcp.config import Settings, load_settings
from ldd_mcp.diff.change import Change
from ldd_mcp.errors import LddError
from ldd_mcp.hooks.conversation import Conversation
from ldd_mcp.lessons.unchecked import Unchecked, describe, skipped
from ldd_mcp.project import find_project
from ldd_mcp.text import checksum

if TYPE_CHECKING:
    from ldd_mcp.instructions import StatedRules
    from ldd_mcp.lessons.deliveries.counting import Flagged
    from ldd_mcp.lessons.lesson import Lesson
    from ldd_mcp.lessons.triggers.firing import Scan
    from ldd_mcp.store.store import Store

#: Seconds. Reading waits only while a store is made or recovered, and a count hardly waits.
_LOCK_TIMEOUT = 4.0
#: Lessons from chains that have no topics. A prompt is matched against this many of the newest.
_CHAIN_LESSONS = 200
#: Of the client's limit, this much is kept for what could not be checked.
_RESERVED = 1000
_UNCHECKED_LINES, _UNCHECKED_SHOWN = 3, 500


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
        self.conversation = Conversation(self.project, hook.conversation_id or hook.transcript)
        #: The reply's paragraphs for the agent, and its lines for the user alone.
        self.parts: list[str] = []
        self.notices: list[str] = []
        self.unchecked: list[Unchecked] = []
        #: Bookkeeping. It waits for the reply, which must be out if the deadline cuts it short.
        self.after_reply: list[Callable[[], object]] = []
        #: Closed after that.
        self.at_end = ExitStack()
        self._caches_patterns = False
        self.settings = Settings()
        with contained(event):
            self.settings = load_settings(self.project.config_path)

    @cached_property
    def store(self) -> Store:
        from ldd_mcp.store.store import Store

        return Store(self.project, lock_timeout=_LOCK_TIMEOUT, in_hook=True)

    @cached_property
    def lessons(self) -> dict[str, Lesson]:
        """By id, oldest first. If the store cannot be read, the files' alone."""
        from ldd_mcp.lessons.sources import active_lessons

        others = _CHAIN_LESSONS if self.event in ("prompt", "subagent") else 0
        if self.conversation.read().blocks:
            # A block in a file is proven again each time that it is read.
            self.cache_patterns()
        # Only the few that are shown need masking, and `quote` does that.
        lessons = active_lessons(
            self.project, others=others, unchecked=self.unchecked, masked=False, store=self.store
        )
        return {lesson.id: lesson for lesson in lessons if lesson.text}

    def triggered_on(self, kind: str) -> list[Lesson]:
        """The lessons whose trigger reads an `edit`, or a `command`."""
        return [each for each in self.lessons.values() if each.has_trigger and each.on == kind]

    def scan(self, lessons: Iterable[Lesson], changes: Iterable[Change], budget: float) -> Scan:
        from ldd_mcp.lessons.triggers.firing import scan

        self.cache_patterns()
        return scan(lessons, changes, timeout=self.settings.trigger_timeout, budget=budget)

    def cache_patterns(self) -> None:
        """Until the hook ends, patterns that an earlier hook compiled are not compiled again."""
        if not self._caches_patterns:
            from ldd_mcp.lessons.triggers import patterns

            self._caches_patterns = True
            self.at_end.enter_context(patterns.kept_on_disk(self.project.root))

    @property
    def required(self) -> list[str]:
        """The commands that requirements name."""
        return [each.must_pass for each in self.lessons.values() if each.must_pass]

    @cached_property
    def command_roots(self) -> list[Path]:
        """The worktrees that the shell command may change: this one, and those that it names."""
        here, *others = self.project.worktrees()
        words = f"{self.hook.command_folder} {self.hook.command}"
        top = -1 - len(here.path_in_worktree.parts)
        return [here.root, *(each.root for each in others if each.root.parts[top] in words)]

    def client_has(self, lesson: Lesson) -> bool:
        """Whether an instruction file that the client loads by itself states the lesson."""
        return self._loaded_rules.include(lesson.text, lesson.origin)

    @cached_property
    def _loaded_rules(self) -> StatedRules:
        from ldd_mcp.instructions import StatedRules, files_matching

        client, root = self.hook.client, self.project.root
        names = files_matching(root, client.instructions(root))
        return StatedRules(root, set(names), follow_imports=client.follows_imports)

    @property
    def adds_context(self) -> bool:
        """At the other events, any text refuses a tool or costs a turn."""
        return self.event not in ("write", "command", "stop")

    @property
    def room(self) -> int:
        """How much more text the client takes, as `client.size` counts it."""
        client = self.hook.client
        return client.context_limit - _RESERVED - client.size("\n\n".join([*self.parts, ""]))

    def say(self, text: str | None) -> None:
        if text:
            self.parts.append(text)

    def count(
        self,
        route: str,
        text: str,
        lesson_ids: Iterable[str] = (),
        flagged: Sequence[Flagged] = (),
    ) -> None:
        """Record a delivery, once the reply is out."""
        if text:
            from ldd_mcp.lessons.deliveries import counting

            delivery = (route, len(text), list(lesson_ids), flagged, self.conversation.id)
            self.after_reply.append(lambda: counting.record(self.store, *delivery))

    def contained(self) -> AbstractContextManager[None]:
        """A fault skips the rest of the block, and is not said."""
        return contained(self.event)

    @contextmanager
    def checking(self) -> Iterator[None]:
        """A fault skips the rest of the block. It is said, if lessons were to be checked."""
        try:
            yield
        except Exception as error:  # noqa: BLE001 - no fault of ours may fail the agent's work
            report(self.event, ascii(error))
            cause = str(error) if isinstance(error, LddError | OSError) else ascii(error)
            checked = None
            with self.contained():
                checked = [each.severity for each in self.lessons.values() if each.is_checked]
            if checked != []:
                sentence = f"A hook could not finish its checks: {cause}"
                self.unchecked.append(skipped(sentence, blocks="block" in (checked or ["block"])))

    def note_unchecked(self) -> None:
        """Each cause is said once: to the user now, and to the agent when that costs no turn."""
        if not self.unchecked and not (self.adds_context and self.conversation.read().unsaid):
            return
        from ldd_mcp.lessons.quoting import inline
        from ldd_mcp.masking.mask import mask

        with self.conversation.update() as state:
            causes = {checksum(each.cause): each for each in self.unchecked}
            known = set(state.causes)
            state.causes += causes.keys() - known
            new = (each for cause, each in causes.items() if cause not in known)
            lines = [f"ldd: {inline(mask(x), _UNCHECKED_SHOWN)}" for x in describe(new)]
            if more := lines[_UNCHECKED_LINES:]:
                lines[_UNCHECKED_LINES:] = [f"And {len(more):,} more. `ldd-mcp review` names them."]
            self.notices += lines
            state.unsaid += lines
            if self.adds_context:
                self.say("\n".join(state.unsaid))
                state.unsaid = []


@contextmanager
def contained(event: str) -> Iterator[None]:
    """Skip the rest of the block on any error, so that the hook's other parts still run."""
    try:
        yield
    except Exception as error:  # noqa: BLE001 - no fault of ours may fail the agent's work
        report(event, ascii(error))


def report(event: str, fault: str) -> None:
    if os.environ.get("LDD_HOOKS") == "debug":
        with suppress(OSError):
            print(f"ldd-mcp hook {event}: {fault}", file=sys.stderr, flush=True)
