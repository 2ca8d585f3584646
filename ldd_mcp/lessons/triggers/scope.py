"""Which files a trigger reads, and whether it reads their comments."""

import re
from functools import lru_cache

from ldd_mcp.diff.change import Change, split_lines
from ldd_mcp.diff.file_kinds import is_prose, is_test
from ldd_mcp.lessons.lesson import LessonFields
from ldd_mcp.lessons.triggers.globs import path_matches
from ldd_mcp.lessons.triggers.patterns import CutOff, InvalidPattern, Limit, reads_across, spans
from ldd_mcp.lessons.triggers.source import blanked, guessed_spans

_LOOKS_LIKE_CODE = (
    r"[={}]|\w['\"]: |\w[(\[]|\w[._]\w|::|->|;\s*$|</?\w|\s--?[a-z]|\w: \w+\s*[,)]|\) *:|^\s*[@#]"
    r"|^\s*(?:import|from|use|using|return|raise|throw|except|assert|def|class|global|goto|var)\b"
)
#: A pattern, for a lesson with no example: a call, an attribute, an assignment or an import.
_SEEKS_CODE = r"\\\(|\w\\\.|(?<![?<])=|\bimport\b|\\bimport"
_SEEKS_COMMENTS = r"TODO|FIXME|#|//|/\\\*|<!--"
_DOCS = r"(?:^|/)(?:docs?|documentation)(?:/[*/]*)?$"


def reads(lesson: LessonFields) -> str:
    """`code` or `text`: as the lesson says, or else as its example and its places show."""
    if lesson.reads:
        return lesson.reads
    places = [each for each in (*lesson.files, *lesson.paths) if not each.startswith("!")]
    names = (
        name for each in places for name in re.sub("[{,]", " .", each).replace("}", "").split()
    )
    if any(is_prose(name) or re.search(_DOCS, name) for name in names):
        return "text"
    return "code" if lesson.when and _is_about_code(lesson.when, lesson.bad) else "text"


@lru_cache(maxsize=4096)
def _is_about_code(when: str, bad: str) -> bool:
    if not bad:
        return bool(re.search(_SEEKS_CODE, when)) and not re.search(_SEEKS_COMMENTS, when)
    if re.search("TODO|FIXME", when):
        return False
    text = "\n".join(split_lines(bad))
    code = blanked(text, guessed_spans(text, "comment"))
    try:
        found, in_code = (spans(when, each, Limit(), reads_across(when)) for each in (text, code))
    except (InvalidPattern, CutOff):
        return False
    if not found or len(in_code) < len(found):
        return False
    start, end = in_code[0]
    # Plain words in a string show a rule about wording or a secret, which holds in comments too.
    in_string = any(left < start and end < right for left, right in guessed_spans(code, "string"))
    if in_string and re.fullmatch(r"[\w '-]+", code[start:end]):
        return False
    return bool(re.search(_LOOKS_LIKE_CODE, code, re.MULTILINE))


def passes_over(lesson: LessonFields, change: Change) -> bool:
    """Whether a `when` leaves a file alone although it is within `paths`."""
    path = change.path
    if is_prose(path) and reads(lesson) == "code":
        return True
    naming = [g for g in lesson.paths if not g.startswith("!") and path_matches(path, [g])]
    if path in naming:
        return False
    if is_test(path) and _is_for_other_code(lesson) and not any(map(_names_tests, naming)):
        return True
    # A glob names generated files if git would call the glob itself one, as it does `gen/*`.
    suffix = path.rpartition(".")[2]
    probes = (
        probe for g in naming for probe in (g, f"{g}.{suffix}", f"{g.rstrip('/')}/*.{suffix}")
    )
    return change.generated(path) and not any(map(change.generated, probes))


def _is_for_other_code(lesson: LessonFields) -> bool:
    code = [name for name in lesson.files if not is_prose(name)]
    is_warning = lesson.severity != "block" and not lesson.is_requirement
    return is_warning and bool(code) and not any(is_test(n) or is_test(f"{n}/") for n in code)


def _names_tests(glob: str) -> bool:
    return bool(re.search(r"(?<![a-z])(?:test|spec|e2e|conftest)|Test|__mocks__", glob))
