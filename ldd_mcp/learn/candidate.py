"""A candidate: text from which an agent may write a lesson."""

import hashlib
from dataclasses import dataclass
from typing import Literal

from ldd_mcp.instructions import plain_words
from ldd_mcp.text import Json, normalized

Kind = Literal["instruction", "ruling", "lesson", "conversation"]


@dataclass(frozen=True)
class Candidate:
    id: str
    """`PATH#DIGEST` for a rule, `u_DIGEST` for a user's message, else a debate's or lesson's id."""
    kind: Kind
    source: str
    text: str
    line: int | None = None
    context: str = ""
    """The headings above a rule, or what the agent had done before a message."""
    paths: tuple[str, ...] = ()
    """The globs to which its file confines a rule."""

    def as_json(self) -> Json:
        return {name: value for name, value in vars(self).items() if value}


def key_of(candidate_id: str) -> str:
    """An id less its path, so that a rule is still known when it moves to another file."""
    return candidate_id.strip().strip("[]").rpartition("#")[2]


def digest(text: str, length: int = 12) -> str:
    """The same for texts that have the same words."""
    words = plain_words(normalized("NFKC", text)).encode(errors="replace")
    return hashlib.blake2b(words, digest_size=length // 2).hexdigest()
