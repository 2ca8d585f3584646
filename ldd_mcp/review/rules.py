"""The rules that a skeptic can judge a change by, and which of them are likeliest to apply."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from math import sqrt
from pathlib import Path, PurePosixPath

from ldd_mcp.learn.candidate import key_of
from ldd_mcp.learn.instruction_files import instruction_candidates
from ldd_mcp.learn.ranking import RULE, worth
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.matching.scorer import Query, SearchTerms, score_all
from ldd_mcp.lessons.triggers.globs import path_matches

# What a rule gains, beside the score of its words, where the best score is 1.
_SAME_LANGUAGE, _CONFINED = 0.5, 0.25
#: What is left of that for a passage that reads like a description.
_DESCRIPTION = 0.5
#: Characters. A longer rule must be likelier, since it takes the room of several.
_USUAL_LENGTH = 400


class Rules:
    """An instruction file's rule takes the form of a lesson, with its candidate's id."""

    def __init__(self, root: Path, lessons: Iterable[Lesson], problems: list[str]) -> None:
        lessons = list(lessons)
        # A change shows no command, and code decides a requirement.
        self.by_id = {x.id: x for x in lessons if x.on != "command" and not x.is_requirement}
        self._descriptions: set[str] = set()
        recorded = {key_of(origin) for lesson in lessons for origin in lesson.origin}
        for rule in instruction_candidates(root, problems):
            if key_of(rule.id) not in recorded:
                # Under a heading such as "Don't", a rule means its opposite.
                text = f"{rule.context}: {rule.text}" if rule.context else rule.text
                self.by_id[rule.id] = Lesson(id=rule.id, text=text, paths=rule.paths)
                if worth(rule) < RULE:
                    self._descriptions.add(rule.id)
        self._terms = [SearchTerms.of(rule) for rule in self.by_id.values()]
        self._by_key = {key_of(rule.id): rule for rule in self.by_id.values()}

    def find(self, rule_id: str) -> Lesson | None:
        return self._by_key.get(key_of(rule_id))

    def ranked(self, texts: Mapping[str, str], fired: Collection[str]) -> list[Lesson]:
        """Those in scope for these texts, which are by path. Those that fired come first."""
        best: dict[str, float] = {}
        for path, text in texts.items():
            scores = score_all(Query.of(text, files=[path]), self._terms)
            # Each file's likeliest rules rank alike, however long the file is.
            top = max(scores, default=0.0) or 1.0
            for rule, score in zip(self.by_id.values(), scores, strict=True):
                if path_matches(path, rule.paths):
                    likeness = (score / top + _nearness(rule, path)) * self._weight(rule)
                    best[rule.id] = max(best.get(rule.id, 0.0), likeness)
        order = sorted(best, key=lambda rule_id: (rule_id not in fired, -best[rule_id]))
        return [self.by_id[rule_id] for rule_id in order]

    def _weight(self, rule: Lesson) -> float:
        share = _DESCRIPTION if rule.id in self._descriptions else 1.0
        return share / sqrt(max(len(rule.text) / _USUAL_LENGTH, 1))


def _nearness(rule: Lesson, path: str) -> float:
    suffixes: Sequence[str] = [PurePosixPath(each).suffix for each in (*rule.files, *rule.paths)]
    # A rule that names no kind of file holds for this kind too.
    fits = not any(suffixes) or PurePosixPath(path).suffix in suffixes
    return _SAME_LANGUAGE * fits + _CONFINED * bool(rule.paths)
