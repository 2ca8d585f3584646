"""Choosing the primers for a thesis."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import cache

from ldd_mcp import guides
from ldd_mcp.calibration import storage as calibration_storage
from ldd_mcp.calibration.calibrator import Calibrator
from ldd_mcp.chain import primers
from ldd_mcp.chain.learning import LESSON_PREFIX
from ldd_mcp.chain.primers import SeenPrimers
from ldd_mcp.chain.score import Calibrate
from ldd_mcp.chain.state import Chain, Primer, Priming
from ldd_mcp.chain.stats import storage as stats_storage
from ldd_mcp.lessons import sources
from ldd_mcp.lessons.deliveries import counting
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.recall import Probe
from ldd_mcp.project import Project
from ldd_mcp.store.database import Db
from ldd_mcp.text import Json
from ldd_mcp.workspace import Workspace

_CATALOG = "dialectical-cot/references/catalog.md"
_FAILURE_MODES = 3
_CONTEXT_STEPS = 3
_RECENT_PRIMINGS = 5


def calibration_for(db: Db, task_type: str, agent: str) -> Calibrate:
    """Valid while the transaction lasts. It loads on first use, which most primings never make."""
    loaded: list[Calibrator] = []

    def calibrate(raw: float, checked: bool) -> float:
        if not loaded:
            loaded.append(calibration_storage.load(db, task_type, agent))
        return loaded[0].predict(raw, checked=checked)

    return calibrate


def recalled(
    workspace: Workspace, db: Db, chain: Chain, probe: Probe, files: Sequence[str]
) -> list[Primer]:
    settings = workspace.settings
    found = workspace.recaller.search(
        db,
        probe,
        task_type=chain.task_type,
        context=_context(chain),
        files=files,
        exclude_source=chain.id,
        limit=min(settings.max_lessons, settings.max_primers),
    )
    return [primers.from_lesson(lesson) for lesson in found]


def choose(
    workspace: Workspace,
    db: Db,
    chain: Chain,
    thesis: str,
    probe: Probe,
    seen: SeenPrimers,
    calibrate: Calibrate,
    *,
    step_type: str | None = None,
    files: Sequence[str] = (),
) -> tuple[Primer, ...]:
    """The most specific first: about this chain, this thesis, this agent, then this task type."""
    settings, task_type = workspace.settings, chain.task_type
    found = [primers.refuted(chain, thesis), *recalled(workspace, db, chain, probe, files)]
    # It is shown once, so it is not worked out again.
    if seen.is_new(chain, primers.CALIBRATION) and (
        record := stats_storage.scorecard(db, task_type).agents.get(chain.agent)
    ):
        found.append(primers.calibration(record, calibrate, min_n=settings.min_outcomes))
    if step_type:
        found.append(
            primers.step_effectiveness(
                step_type,
                stats_storage.step_record(db, task_type, step_type),
                low=settings.commit_threshold,
                min_n=settings.min_outcomes,
            )
        )
    found.append(_failure_modes(db, task_type))
    if stats_storage.total(db, task_type, "outcomes") < settings.min_outcomes:
        found.extend(primers.catalog(catalog().get(task_type, {}), thesis))
    fresh = (primer for primer in found if primer and seen.is_new(chain, primer))
    return tuple(fresh)[: settings.max_primers]


def shown(
    db: Db, project: Project, chain: Chain, cited: Iterable[str | None], seen: SeenPrimers
) -> list[Primer]:
    """The primers that the player has lately seen or now cites, with their texts restored."""
    wanted = {name for name in cited if name}
    stored = {
        primer.id: primer
        for index, priming in enumerate(chain.primings, start=1)
        for primer in priming.primers
        if primer.id in wanted or index > len(chain.primings) - _RECENT_PRIMINGS
    }
    # A hook or the command line may have shown a lesson, of any task type, that no priming did.
    names = [*stored, *sorted(wanted - stored.keys())]
    lessons = _lessons(db, project, [name for name in names if name.startswith(LESSON_PREFIX)])
    for name in names:
        if name in lessons:
            stored[name] = primers.from_lesson(lessons[name])
        elif name not in stored and (earlier := seen.recall(chain, name)):
            stored[name] = earlier
        elif name in stored and stored[name].kind == "failure_mode":
            stored[name] = _failure_modes(db, chain.task_type) or stored[name]
    return list(stored.values())


def _lessons(db: Db, project: Project, ids: list[str]) -> dict[str, Lesson]:
    if not ids:
        return {}
    stored = sources.select(db, f"id IN ({', '.join('?' * len(ids))})", *ids)
    return {each.id: each for each in stored} | sources.shared(db, project, only=ids).lessons


def notes(workspace: Workspace, db: Db, chain: Chain, probe: Probe, event: Priming) -> Json:
    """Why recall may have found less than the caller expects."""
    other_type = None
    # Each further search costs time, so only a chain's first priming makes them.
    if not chain.primings and all(primer.kind != "lesson" for primer in event.primers):
        other_type = workspace.recaller.other_type_with_match(
            db, probe, task_type=chain.task_type, context=_context(chain), files=event.files
        )
    if other_type:
        about_type: str | None = (
            f"A lesson of task type {other_type} matches this, and memory never crosses types. "
            f"To see it, open a chain of type {other_type}."
        )
    else:
        about_type = _similar_type_note(db, chain.task_type)
    note = " ".join(filter(None, (workspace.recaller.note, about_type)))
    return {"note": note} if note else {}


def _similar_type_note(db: Db, task_type: str) -> str | None:
    """A warning when a new task type looks like another spelling of one in use."""
    if stats_storage.total(db, task_type, "chains"):
        return None
    in_use = stats_storage.task_types(db)
    entries = catalog().get(task_type, {}).keys()
    alike = [name for name in in_use if entries and entries <= catalog().get(name, {}).keys()]
    alike = alike or get_close_matches(task_type, in_use, n=1, cutoff=0.85)
    if not alike:
        return None
    return (
        f"This is the first chain of type {task_type}, and memory never crosses types. "
        f"If you meant {alike[0]}, open a chain of that type instead."
    )


def count_lessons(db: Db, route: str, found: Iterable[Primer]) -> None:
    """Add the lessons among these primers to the record of what agents were told."""
    if told := [primer for primer in found if primer.kind == "lesson"]:
        characters = sum(len(primer.text) for primer in told)
        counting.add_delivery(db, route, characters, [primer.id for primer in told])


@cache
def catalog() -> dict[str, dict[str, str]]:
    """Common errors by task type. A heading lists the task types that its entries serve."""
    entries: dict[str, dict[str, str]] = {}
    for heading, text in guides.sections(_CATALOG).items():
        for task_type in heading.split(","):
            found = re.findall(r"^- `(\w+)`: (.+)$", text, flags=re.MULTILINE)
            entries.setdefault(task_type.strip(), {}).update(found)
    return entries


def _context(chain: Chain) -> str:
    return "\n".join([chain.task, *(step.claim for step in chain.path[-_CONTEXT_STEPS:])])


def _failure_modes(db: Db, task_type: str) -> Primer | None:
    return primers.failure_modes(stats_storage.failure_modes(db, task_type, _FAILURE_MODES))
