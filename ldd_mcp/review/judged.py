"""A judged review: the change is the thesis, the rules prime a skeptic, and code checks quotes."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain
from typing import IO

import anyio

from ldd_mcp import git
from ldd_mcp.config import Endpoint, load_settings
from ldd_mcp.diff.change import Change
from ldd_mcp.errors import StoreError
from ldd_mcp.lessons.deliveries.counting import record_judged
from ldd_mcp.lessons.deliveries.summary import summarize
from ldd_mcp.lessons.unchecked import skipped
from ldd_mcp.model.chat import require
from ldd_mcp.project import Project
from ldd_mcp.review import verdicts
from ldd_mcp.review.model_skeptic import judge
from ldd_mcp.review.packet import ROOM, Packets, is_packet_or_verdicts
from ldd_mcp.review.rules import Rules
from ldd_mcp.review.service import Judgement, ReviewResult, review
from ldd_mcp.store.store import Store

_KEYLESS = 'Your agent needs no key. Tell it: "Use the reviewing-changes skill."'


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
        return self.close(*anyio.run(judge, settings, endpoint, self.packets, report))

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
