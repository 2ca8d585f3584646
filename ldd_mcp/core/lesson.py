"""What a chain hands to memory, and what memory hands back."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sighting:
    """One failure that happened: a wrong outcome or a confirmed antithesis."""

    slot: str
    """Its place in the chain, which stays the same as the chain grows."""
    at: str
    thesis: str
    text: str
    """Empty when a chain failed and nobody said why."""
    failure_mode: str | None = None
    files: tuple[str, ...] = ()
    evidence: str = ""
    """What the failure looked like, to match later errors against. Never a ground truth."""


@dataclass(frozen=True)
class Rating:
    """How often one chain's evidence bore out, or ruled out, a lesson that it was shown."""

    confirmed: int = 0
    refuted: int = 0


@dataclass(frozen=True)
class Lesson:
    """Sightings of one mistake, merged."""

    id: str
    task_type: str
    thesis: str
    text: str
    failure_mode: str | None
    files: tuple[str, ...]
    seen: int
    confirmed: int
    refuted: int
    retired: bool
