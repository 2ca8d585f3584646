"""A judged review: the change is the thesis, the rules prime a skeptic, and code checks quotes."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain
from typing import IO

import anyio

from ldd_mcp import git
from ldd_mcp.config import Endpoint, Settings, load_settings
from ldd_mcp.diff.change import Change
from ldd_mcp.errors import StoreError
from ldd_mcp.lessons.deliveries.counting import record_judged
from ldd_mcp.lessons.deliveries.summary import summarize
from ldd_mcp.lessons.unchecked import skipped
from ldd_mcp.model.chat import Model, require
from ldd_mcp.model.play import JUDGING, play, shrinking
from ldd_mcp.model.tokens import Message, estimate_messages
from ldd_mcp.project import Project
from ldd_mcp.review import verdicts
from ldd_mcp.review.packet import ROOM, Packet, Packets, is_packet_or_verdicts
from ldd_mcp.review.rules import Rules
from ldd_mcp.review.service import Judgement, ReviewResult, review
from ldd_mcp.review.verdicts import Verdicts
from ldd_mcp.store.store import Store

_KEYLESS = 'Your agent needs no key. Tell it: "Use the reviewing-changes skill."'

_LEAST_ROOM = 2000
#: The share of the context window that a request may take. The rest is for the reply.
_FOR_THE_REQUEST = 0.85


class JudgedReview:
    def __init__(
        self, project: Project, changes: Iterable[Change], *, on_branch: bool = True
    ) -> None:
        self._project = project
        self._changes = _without_own_output(project, list(changes))
        unjudged = review(project, self._changes, on_branch=on_branch)
        problems: list[str] = []
        self._rules = Rules(project.root, unjudged.lessons.values(), problems)
        unchecked = [*unjudged.unchecked, *map(skipped, problems)]
        self.unjudged = replace(unjudged, unchecked=unchecked)

    def packets(self, room: int = ROOM) -> Packets:
        return Packets(self._changes, self.unjudged.findings, self._rules, room)

    def by_replies(self, files: Iterable[IO[bytes]]) -> ReviewResult:
        read = (verdicts.read(file.read(), getattr(file, "name", "<stdin>")) for file in files)
        return self.close(self.packets(), list(chain.from_iterable(read)))

    def by_model(self, endpoint: Endpoint | None, report: Callable[[str], None]) -> ReviewResult:
        endpoint = require(endpoint, keyless=_KEYLESS)
        settings = load_settings(self._project.config_path)
        return self.close(*anyio.run(_played, settings, endpoint, self.packets, report))

    def close(self, packets: Packets, replies: Sequence[verdicts.Verdicts]) -> ReviewResult:
        result = verdicts.apply(self.unjudged, packets, replies)
        if result.judgement and self._project.store_path.exists():
            try:
                self._count(result.judgement)
            except StoreError as error:
                result.judgement.notes.append(f"The verdicts were not counted. {error}")
        return result

    def _count(self, judgement: Judgement) -> None:
        """Also names each lesson, of those just dismissed, whose findings mostly are."""
        lessons = self.unjudged.lessons
        judged = [
            (lessons[finding.lesson_id], finding, finding in judgement.upheld)
            for finding in (*judgement.dismissed, *judgement.upheld)
            if finding.lesson_id in lessons
        ]
        doubted = {lesson.id: lesson for lesson, _, upheld in judged if not upheld}
        with closing(Store(self._project)) as store:
            record_judged(store, judged)
            needing = summarize(store, list(doubted.values())).needs_attention if doubted else []
        judgement.notes += [
            f"{each.lesson_id} needs a person: {each.reason}. Run: {each.command}"
            for each in needing
            if each.kind == "dismissed"
        ]


def _without_own_output(project: Project, changes: list[Change]) -> list[Change]:
    """A packet or its verdicts, saved in the work tree, would alter the change that they judge."""
    ours = {change.path for change in changes if is_packet_or_verdicts(change)}
    if not ours or git.prefix(project.root) is None:
        return changes
    # Only while untracked, or a pull request could hide a file by its first line.
    ours.intersection_update(git.list_files(project.root, tracked=False))
    return [change for change in changes if change.path not in ours]


async def _played(
    settings: Settings,
    endpoint: Endpoint,
    packed: Callable[[int], Packets],
    report: Callable[[str], None],
) -> tuple[Packets, list[Verdicts]]:
    """The model judges one packet at a time. `packed` gives those of so many characters each."""
    room, packets = ROOM, packed(ROOM)

    def shrink(share: float = 0.5) -> bool:
        nonlocal room, packets
        if room <= _LEAST_ROOM:
            return False
        room = max(int(room * share), _LEAST_ROOM)
        packets = packed(room)
        return True

    async def judge_all() -> list[Verdicts]:
        replies = []
        for number, part in enumerate(packets.parts, 1):
            if part.rules:
                report(f"Sending part {number} of {len(packets.parts)} to {model.name}.")
                reply = await play(model, _messages(part), Verdicts, _checked, temperature=JUDGING)
                replies.append(reply.model_copy(update={"packet": part.id}))
        return replies

    most = settings.context_window * _FOR_THE_REQUEST
    while (needed := max(estimate_messages(_messages(part)) for part in packets.parts)) > most:
        if not shrink(0.9 * most / needed):
            break
    async with Model.bounded_by(settings, endpoint) as model:
        replies = await shrinking(judge_all, shrink)
    return packets, replies


async def _checked(reply: Verdicts) -> Verdicts:
    reply.refuse_example()
    return reply


def _messages(part: Packet) -> list[Message]:
    return [
        {"role": "system", "content": part.charge},
        {"role": "user", "content": part.material()},
    ]
