"""Reads the skill files: the one source of rules, role prompts and the error catalog."""

import re
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent
#: A wheel carries the files inside the package; a checkout has them at its top.
HOME = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent
SKILLS = HOME / "skills"

_FRONT_MATTER = re.compile(r"\A---\n(.*?)\n---\n+", re.DOTALL)
_SLOT = re.compile(r"\{\{(\w+)\}\}")


@cache
def read(path: str) -> str:
    """A file under `skills/`, such as `dialectic/SKILL.md`."""
    return (SKILLS / path).read_text(encoding="utf-8")


def body(text: str) -> str:
    return _FRONT_MATTER.sub("", text)


def description(skill: str) -> str:
    match = re.search(r"^description: (.+)$", read(f"{skill}/SKILL.md"), re.MULTILINE)
    return match[1].strip('"') if match else skill


def instructions() -> str:
    """The router, which is also what the server tells each client."""
    return body((HOME / "SKILL.md").read_text(encoding="utf-8")).strip()


def skill_names() -> list[str]:
    return sorted(path.parent.name for path in SKILLS.glob("*/SKILL.md"))


def skill_files() -> list[str]:
    return sorted(path.relative_to(SKILLS).as_posix() for path in SKILLS.glob("*/**/*.md"))


@cache
def sections(path: str) -> dict[str, str]:
    """The text under each `## heading` of a file under `skills/`."""
    parts = re.split(r"^## (.+)\n", read(path), flags=re.MULTILINE)
    return {name.strip(): text.strip() for name, text in zip(parts[1::2], parts[2::2], strict=True)}


def fill(template: str, **values: object) -> str:
    """Replace each `{{name}}` in one pass, so that braces inside a value stay text."""
    return _SLOT.sub(lambda match: str(values[match[1]]), template)
