"""What a chain teaches. Open doubts and a primer's own text teach nothing."""

from collections import Counter
from collections.abc import Iterator

from ldd_mcp.calibration.calibrator import Forecast, Observation
from ldd_mcp.chain.score import Antithesis
from ldd_mcp.chain.state import Chain, Outcome, Step
from ldd_mcp.lessons.lesson import Rating, Sighting

LESSON_PREFIX = "l_"


def observation(chain: Chain) -> Observation | None:
    """What calibration learns, which takes both a prediction and a verdict."""
    outcome = chain.outcome
    if outcome is None or outcome.correct is None or not chain.tested:
        return None
    if (outcome.failed_step or 0) > len(chain.tested):
        # The blame lies with a step that never joined, so the forecasts were not tested.
        return None
    forecasts = tuple(Forecast(step.raw, step.checked) for step in chain.tested)
    failed_step = None if outcome.correct else outcome.failed_step
    return Observation(forecasts, outcome.correct, failed_step, outcome.verified_by == "reported")


def learning_order(chain: Chain) -> str:
    """Fixed by the first verdict, so that a rebuild or an import learns in the same order."""
    times = (outcome.at for outcome in chain.outcomes if outcome.correct is not None)
    return f"{next(times, '')} {chain.id}"


def step_results(chain: Chain) -> Iterator[tuple[Step, bool]]:
    """Each step that the verdict shows to be right or wrong, and which it was."""
    outcome = chain.outcome
    if outcome is None or outcome.correct is None:
        return
    if outcome.correct or outcome.failed_step is None:
        yield from ((step, outcome.correct) for step in chain.tested)
        return
    yield from ((step, True) for step in chain.path[: outcome.failed_step - 1])
    if failed := chain.step_numbered(outcome.failed_step):
        yield failed, False


def went_wrong(chain: Chain) -> bool:
    """A wrong verdict, or a chain that ran out of backtracks and was never shown right."""
    outcome = chain.outcome
    if outcome is None:
        return False
    return outcome.correct is False or (outcome.correct is None and chain.state == "partial")


def sightings(chain: Chain) -> list[Sighting]:
    found: dict[str, Sighting] = {}
    for index, step in enumerate(chain.steps):
        for place, antithesis in enumerate(step.antitheses):
            if text := _confirmed_fault(antithesis):
                # A revised step repeats its confirmed antithesis, which must count only once.
                found.setdefault(
                    text,
                    Sighting(
                        f"step {index + 1}.{place + 1}",
                        step.at,
                        step.thesis,
                        text,
                        antithesis.failure_mode,
                        step.files,
                        antithesis.evidence or "",
                    ),
                )
    if chain.outcome and (last := _from_outcome(chain, chain.outcome)):
        # A doubt that the closing run confirmed already names the cause.
        explained = chain.outcome.run and any(
            each.run == chain.outcome.run and each.text in found
            for step in chain.steps
            for each in step.antitheses
        )
        if last.text or not explained:
            found[last.text] = last
    return list(found.values())


def ratings(chain: Chain) -> dict[str, Rating]:
    """Each lesson that evidence confirmed or refuted, at most once each way for a chain."""
    settled = Counter(
        {
            (antithesis.source, antithesis.status)
            for step in chain.steps
            for antithesis in step.antitheses
            if antithesis.status != "open"
        }
    )
    return {
        source: Rating(settled[source, "confirmed"], settled[source, "refuted"])
        for source, _ in settled
        if source and source.startswith(LESSON_PREFIX)
    }


def _confirmed_fault(antithesis: Antithesis) -> str | None:
    if antithesis.status != "confirmed" or not antithesis.impact:
        return None
    if (antithesis.source or "").startswith(LESSON_PREFIX):
        # That lesson is already known; it gets a rating instead.
        return None
    own_words = antithesis.echo_of is None and antithesis.text.strip()
    return antithesis.text if own_words else antithesis.evidence


def _from_outcome(chain: Chain, outcome: Outcome) -> Sighting | None:
    step: Step | None
    if went_wrong(chain):
        if outcome.correct is None and not outcome.lesson:
            return None
        if outcome.failed_step is not None:
            step = chain.step_numbered(outcome.failed_step)
        else:
            tried = chain.steps if chain.state == "partial" else chain.path or chain.steps
            step = tried[-1] if tried else None
    elif outcome.correct and outcome.lesson and chain.abandoned:
        # The chain came right in the end, so the lesson is about the thesis that it gave up.
        step = (chain.ruled_out or chain.abandoned)[-1]
    else:
        return None
    if step:
        thesis, files = step.claim, step.files
    elif chain.primings:
        thesis, files = chain.primings[-1].thesis, chain.primings[-1].files
    else:
        thesis, files = chain.task, ()
    # Evidence given beside a ground truth is likely to quote it.
    hidden = outcome.correct or any(past.ground_truth is not None for past in chain.outcomes)
    evidence = "" if hidden else "\n".join(filter(None, (outcome.evidence, outcome.detail)))
    at = chain.outcomes[0].at
    return Sighting(
        "outcome", at, thesis, outcome.lesson or "", outcome.failure_mode, files, evidence
    )
