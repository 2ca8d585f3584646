"""Signs that a player follows the protocol in form only. They are counted, never refused."""

from collections.abc import Sequence

from ldd_mcp.chain.score import Antithesis
from ldd_mcp.chain.state import Chain, Primer, Priming, Step
from ldd_mcp.words.similarity import coverage, overlap, same_claim, word_set

NAMES = (
    "unprimed_step",
    "unanswered_primer",
    "token_antithesis",
    "recycled_antithesis",
    "repeats_refuted_thesis",
    "cosmetic_synthesis",
    "rescored_without_evidence",
    "ungated_chain",
    "ignored_revise",
)

_RELATED = 0.4
_RECENT_STEPS = 10
_FILLER = word_set(
    "no none nothing n/a known obvious issue problem objection concern risk counter case "
    "antithesis wrong incorrect mistake error something step thesis see found think possibly"
)


def priming_for(chain: Chain, thesis: str) -> Priming | None:
    """The priming of this thesis, or of the thesis that it narrows."""
    narrowed = False
    for event in reversed(chain.events):
        if isinstance(event, Step):
            if not event.held_back:
                break
            narrowed = narrowed or "unprimed_step" not in event.flags
        elif isinstance(event, Priming) and (narrowed or _related(event.thesis, thesis)):
            return event
    # A player may prime several theses and then log them one by one.
    return next((p for p in reversed(chain.primings) if p.thesis == thesis), None)


def echoed(text: str, shown: Sequence[Primer]) -> str | None:
    """The id of the primer that `text` only rewords."""
    length = len(word_set(text))
    for primer in shown if length else ():
        gist = primer.gist or primer.text
        # Words shared with a general primer are more often chance than those shared with a lesson.
        enough = 4 if primer.kind == "lesson" else 6
        shared = len(word_set(text) & word_set(gist))
        # A short gist is easily hit by chance, so it counts only together with its framing.
        framed = len(word_set(gist)) < 4
        if (
            (shared >= 2 and overlap(text, gist) >= (0.65 if shared > 2 else 1))
            or (length >= enough and coverage(text, gist) >= 0.75)
            or coverage(primer.text if framed else gist, text) >= 0.85
        ):
            return primer.id
    return None


def of_step(chain: Chain, step: Step, priming: Priming | None) -> tuple[str, ...]:
    own = [antithesis for antithesis in step.antitheses if antithesis.independent]
    seen = {
        "unprimed_step": priming is None,
        "unanswered_primer": priming is not None and _unanswered(chain, step, priming),
        "token_antithesis": all(_token(antithesis, step.thesis) for antithesis in own),
        "recycled_antithesis": all(_recycled(chain, antithesis) for antithesis in own),
        "repeats_refuted_thesis": any(
            same_claim(step.thesis, rejected.thesis, 0.7) for rejected in chain.ruled_out
        ),
        "cosmetic_synthesis": step.synthesis is not None
        and same_claim(step.synthesis, step.thesis, 0.95),
        "rescored_without_evidence": _rescored(chain, step),
    }
    return _raised(seen)


def of_outcome(chain: Chain) -> tuple[str, ...]:
    held_back = chain.state == "open" and bool(chain.steps) and chain.steps[-1].held_back
    return _raised({"ungated_chain": not chain.steps, "ignored_revise": held_back})


def _raised(seen: dict[str, bool]) -> tuple[str, ...]:
    return tuple(sorted((name for name, raised in seen.items() if raised), key=NAMES.index))


def _related(first: str, second: str) -> bool:
    return overlap(first, second) >= _RELATED or coverage(first, second) >= 0.6


def _unanswered(chain: Chain, step: Step, priming: Priming) -> bool:
    # Only lessons: they are about this thesis, and rating general primers tells nothing.
    answered = {item.source for each in (*chain.steps, step) for item in each.antitheses}
    return any(primer.kind == "lesson" and primer.id not in answered for primer in priming.primers)


def _token(antithesis: Antithesis, thesis: str) -> bool:
    if antithesis.status != "open":
        return False
    words = word_set(antithesis.text)
    return antithesis.loss == 0 or words <= _FILLER or same_claim(antithesis.text, thesis, 0.95)


def _recycled(chain: Chain, antithesis: Antithesis) -> bool:
    # It is no fault to repeat an objection in the revision that it caused, or to settle it.
    return antithesis.status == "open" and any(
        same_claim(antithesis.text, earlier.text, 0.85)
        for step in chain.steps[-_RECENT_STEPS:]
        if not step.held_back
        for earlier in step.antitheses
    )


def _rescored(chain: Chain, step: Step) -> bool:
    if not chain.steps or step.checked:
        return False
    last = chain.steps[-1]
    return not last.joined and step.raw > last.raw and same_claim(step.thesis, last.thesis, 0.95)
