"""Counting tokens without a tokeniser, since each vendor has its own."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

Message = dict[str, str]

_PIECE = re.compile(r"[A-Z]?[a-z]{1,4}|[A-Z]{1,2}|[ \t]{2,8}|[\x00-\x1f!-\x7f]")
_CHAT_MARKUP = 6
# A tokeniser spends at least one token on each of these.
_WORD_OR_SIGNS = re.compile(r"[^\w\s]?\w+|[^\w\s]+")
_USUAL_WINDOWS = (2048, 4096, 8192, 16384, 32768)


def estimate_tokens(text: str) -> int:
    """A count meant to be too high: digits, signs and other scripts cost more than English."""
    plain = len(text.encode("ascii", "ignore"))
    other_bytes = len(text.encode("utf-8", "surrogatepass")) - plain
    return max(len(_PIECE.findall(text)), ceil(plain / 3)) + ceil(other_bytes * 2 / 3)


def estimate_messages(messages: Sequence[Message]) -> int:
    return sum(estimate_tokens(message["content"]) + _CHAT_MARKUP for message in messages)


def was_truncated(messages: Sequence[Message], prompt_tokens: int) -> bool:
    """Whether the endpoint counted a round number of tokens, and too few for these messages."""
    if all(abs(prompt_tokens - window) > 8 for window in _USUAL_WINDOWS):
        return False
    return prompt_tokens < sum(len(_WORD_OR_SIGNS.findall(m["content"])) for m in messages)


@dataclass
class Usage:
    """The tokens that one `Model` has used. Its `spent` argument is not included."""

    prompt_tokens: int = 0
    completion_tokens: int = 0
    calls: int = 0
    last_prompt_tokens: int = 0
    estimated: bool = False
    """Whether any count is our estimate, because the endpoint reported none."""

    @property
    def total(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def add(self, prompt_tokens: int, completion_tokens: int, *, estimated: bool) -> None:
        self.prompt_tokens += prompt_tokens
        self.completion_tokens += completion_tokens
        self.calls += 1
        self.last_prompt_tokens = prompt_tokens
        self.estimated |= estimated
