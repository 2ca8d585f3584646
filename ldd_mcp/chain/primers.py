"""The wording of each kind of primer, when it is worth showing, and which were shown already."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ldd_mcp.chain.score import Calibrate
from ldd_mcp.chain.state import Chain, Primer
from ldd_mcp.chain.stats.scorecard import Confidence, FailureCount, StepRecord, sample
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.text import pluralize, quoted
from ldd_mcp.words.similarity import overlap, same_polarity, word_set

CALIBRATION = Primer("calibration", "calibration")

_NEARLY_THE_SAME = 0.6
_NOTICEABLE_GAP = 0.03
_CATALOG_ENTRIES = 2
# One word in common is usually chance.
_CATALOG_SHARED_WORDS = 2
_EVERYDAY_WORDS = word_set("one each every other same new way place make still may test code")
_EXCERPT = 240
_GENERAL = ("calibration", "step_effectiveness", "failure_mode")
# A server is not told when its client starts a new conversation. An idle spell counts as one.
_SILENCE_SECONDS = 3600


def lesson_text(lesson: Lesson) -> str:
    """The lesson's text comes last, so that no part of it can pass for our own words."""
    times = f", seen {lesson.seen} times" if lesson.seen > 1 else ""
    thesis = quoted(lesson.thesis, _EXCERPT)
    if not lesson.text:
        return f"This failed here before{times}, and no cause was logged. Check yours: {thesis}"
    # Not "this thesis failed": a confirmed antithesis can leave a lesson on a thesis that held.
    origin = f" Found while testing {thesis}." if lesson.thesis else ""
    return (
        f"A lesson of this project ({lesson.provenance()}{times}).{origin} "
        f"Where it applies, follow it: “{lesson.text}”"
    )


def from_lesson(lesson: Lesson) -> Primer:
    return Primer(lesson.id, "lesson", lesson_text(lesson), lesson.failure_mode, lesson.text)


def refuted(chain: Chain, thesis: str) -> Primer | None:
    alike = [
        (overlap(thesis, step.thesis), index, step)
        for index, step in enumerate(chain.ruled_out, start=1)
        if same_polarity(thesis, step.thesis)
    ]
    if not alike or max(alike)[0] < _NEARLY_THE_SAME:
        return None
    _, index, step = max(alike)
    text = f"This chain already rejected {quoted(step.thesis, _EXCERPT)}"
    if (objection := step.objection) and objection.loss:
        text += f" Objection: {quoted(objection.text, _EXCERPT)}"
        if objection.evidence:
            text += f" Evidence: {quoted(objection.evidence, _EXCERPT)}"
    return Primer(f"refuted:{index}", "refuted", text)


def failure_modes(counts: Sequence[FailureCount]) -> Primer | None:
    if not counts:
        return None
    listed = ", ".join(f"{each.failure_mode} ({sample(each.n, each.reported)})" for each in counts)
    text = f"Faults found in this task type, commonest first: {listed}."
    return Primer("failure_modes", "failure_mode", text, counts[0].failure_mode)


def step_effectiveness(
    step_type: str, record: StepRecord, *, low: float, min_n: int
) -> Primer | None:
    if record.n < min_n or record.success_rate >= low:
        return None
    text = (
        f"Steps of type {step_type} have held {record.success_rate:.0%} of the time here "
        f"({sample(record.n, record.reported)})."
    )
    return Primer(f"step_type:{step_type}", "step_effectiveness", text)


def calibration(record: Confidence, calibrate: Calibrate, *, min_n: int) -> Primer | None:
    verdict = record.verdict(min_n)
    if verdict not in ("overconfident", "underconfident"):
        return None
    # The verdict covers all history, while the calibrator follows change. Once the two disagree,
    # the warning is out of date.
    typical = record.stated ** (record.n / max(record.steps, record.n))
    direction = -1 if verdict == "overconfident" else 1
    shifts = (direction * (calibrate(typical, checked) - typical) for checked in (False, True))
    if max(shifts) < _NOTICEABLE_GAP:
        return None
    gap = pluralize(round(abs(record.stated - record.observed) * 100), "point")
    text = (
        f"You are {verdict} here by {gap}: your chains averaged {record.stated:.0%} "
        f"and {record.observed:.0%} were right ({sample(record.n, record.reported)})."
    )
    return replace(CALIBRATION, text=text)


def catalog(entries: Mapping[str, str], thesis: str) -> list[Primer]:
    """The common errors that resemble the thesis, closest first."""
    words = word_set(thesis) - _EVERYDAY_WORDS
    shared = {name: len(words & word_set(f"{name} {text}")) for name, text in entries.items()}
    alike = [name for name in entries if shared[name] >= _CATALOG_SHARED_WORDS]
    chosen = sorted(alike, key=lambda name: -shared[name])[:_CATALOG_ENTRIES]
    return [Primer(f"catalog:{name}", "catalog", entries[name], name) for name in chosen]


class SeenPrimers:
    def __init__(self) -> None:
        self._shown: dict[tuple[str, str, str], Primer] = {}
        self._last_call = time.monotonic()

    def is_new(self, chain: Chain, primer: Primer) -> bool:
        if time.monotonic() - self._last_call > _SILENCE_SECONDS:
            return True
        earlier = self._shown.get((chain.task_type, chain.agent, primer.id))
        # The counts change with every chain, so show it again only if the commonest mode changes.
        return earlier is None or earlier.failure_mode != primer.failure_mode

    def note(self, chain: Chain, primers: Iterable[Primer]) -> None:
        """Call it once the primers are certain to reach the agent."""
        if time.monotonic() - self._last_call > _SILENCE_SECONDS:
            self._shown.clear()
        self._last_call = time.monotonic()
        for primer in primers:
            if primer.kind in _GENERAL:
                self._shown[chain.task_type, chain.agent, primer.id] = primer

    def recall(self, chain: Chain, primer_id: str) -> Primer | None:
        return self._shown.get((chain.task_type, chain.agent, primer_id))
