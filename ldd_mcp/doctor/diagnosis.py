"""What `doctor` reports."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Diagnosis:
    status: Literal["ok", "note", "fault"]
    subject: str
    text: str
    """For a fault, its cause and then its repair."""
