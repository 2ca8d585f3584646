"""What a verifier decided, and what it saw."""

from dataclasses import dataclass
from typing import Literal

MAX_DETAIL = 600


@dataclass(frozen=True)
class Verdict:
    correct: bool
    verified_by: Literal["ground_truth", "junit", "check", "run", "reported"]
    detail: str
