"""Whether a failed command's output clearly shows a known lesson.

A log holds hundreds of words, so some always turn up in a lesson. Only the lines that state the
error are read as prose; from the rest, only identifiers and file names count.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ldd_mcp.lessons.matching import vocabulary
from ldd_mcp.lessons.matching.terms import SearchTerms, file_terms, identifiers_of, stems, words_of
from ldd_mcp.lessons.matching.thesis import GENERIC, rarity, word_weight
from ldd_mcp.text import printable

_NOISE = stems(vocabulary.LOG_NOISE)
_READ, _LINE, _LINES = 10_000, 400, 12

# In the units of `resemblance`: one distinctive word.
_ENOUGH = 2.5
_IN_MESSAGE = 1.5
_ELSEWHERE = 1.5
_GENERIC_WORD = 0.3
_FILE = 0.25
#: A lesson that holds this share of a message quotes it, however short the message is.
_QUOTED = 0.85

_STATES_ERROR = re.compile(
    r"error|exception|fail|fatal|panic|denied|refused|not found|no such|cannot|can't|could not"
    r"|unable|invalid|timed out|undefined|abort|fault|^E |ERR!|[✗✕×●]",
    re.IGNORECASE,
)
_WENT_WELL = re.compile(r"\bPASS(?:ED)?\b|\.\.\. ok$|^\s*(?:ok |[✓✔])")
_LIBRARY_FRAME = re.compile(r"site-packages|node_modules|node:internal|/lib/python")
_ERROR_CLASS = re.compile(r"\b[A-Z]\w{0,40}(?:Error|Exception)\b")
_PATH = re.compile(r"(?<![\w./\\-])[\w.\\/-]+\.[a-z]{1,4}(?=[:\"(]|, line)")


@dataclass(frozen=True)
class ErrorOutput:
    messages: list[dict[str, float]]
    """The terms of each line that states an error, with their worth."""
    names: dict[str, float]
    """Identifiers and files from anywhere in the output."""

    @classmethod
    def of(cls, output: str) -> "ErrorOutput":
        if len(output) > _READ:
            output = f"{output[: _READ // 4]}\n{output[-_READ * 3 // 4 :]}"
        lines = [
            line[start : start + _LINE]
            for line in dict.fromkeys(printable(output).splitlines())
            if line.strip() and not _WENT_WELL.search(line) and not _LIBRARY_FRAME.search(line)
            for start in range(0, len(line), _LINE)
        ]
        stated = [line for line in lines if _STATES_ERROR.search(line)] or lines
        if len(stated) > _LINES:
            stated = stated[: _LINES // 2] + stated[-_LINES // 2 :]
        text = "\n".join(lines)
        names = dict.fromkeys(identifiers_of(_ERROR_CLASS.sub(" ", _PATH.sub(" ", text))), 1.0)
        names |= dict.fromkeys(file_terms(_PATH.findall(text)), _FILE)
        # People quote "database is locked" without the class that comes before it.
        stated += [rest for line in stated for rest in _ERROR_CLASS.split(line)[1:][-1:]]
        return cls([_message(line) for line in stated], names)

    def terms(self) -> set[str]:
        return set(self.names).union(*self.messages)

    def score(self, cues: SearchTerms, held: Mapping[str, int], lessons: int) -> float:
        """1 or more for a clear match."""
        known = cues.terms()

        def weight(terms: Mapping[str, float]) -> float:
            return sum(worth * rarity(held.get(t, 0), lessons) for t, worth in terms.items())

        best = 0.0
        for message in self.messages:
            shared = {term: worth for term, worth in message.items() if term in known}
            if sum(shared.values()) < _IN_MESSAGE:
                continue
            elsewhere = {t: w for t, w in self.names.items() if t in known and t not in shared}
            score = (weight(shared) + min(weight(elsewhere), _ELSEWHERE)) / _ENOUGH
            quotes = weight(shared) >= _QUOTED * weight(message)
            best = max(best, score + quotes)
        return best


def _message(line: str) -> dict[str, float]:
    line = _PATH.sub(" ", line)
    prose = _ERROR_CLASS.sub(" ", line)
    terms = {
        word: _GENERIC_WORD if word in GENERIC or word.isdigit() else word_weight(word)
        for word in words_of(prose)
    }
    terms |= dict.fromkeys(identifiers_of(prose), 1.0)
    # `FileNotFoundError` is one clue, however many words spell it.
    for name in _ERROR_CLASS.findall(line):
        parts = identifiers_of(name)
        terms |= {part: 1 / len(parts) for part in parts}
    return {term: worth for term, worth in terms.items() if term not in _NOISE}
