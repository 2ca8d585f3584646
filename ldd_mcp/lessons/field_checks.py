"""Checking a lesson's fields, and making its paths relative, whoever gave them."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from ldd_mcp.errors import RuleViolation
from ldd_mcp.lessons.lesson import DERIVED, FIELDS, STANDING, Lesson, Scope
from ldd_mcp.masking.mask import holds_secret, mask
from ldd_mcp.project import Project
from ldd_mcp.text import MAX_LABEL, MAX_TEXT, Json, clean, clip, label, quoted

MAX_ITEMS = 100
_MAX_COUNT = 1_000_000_000
_KINDS = {name: each.metadata["kind"] for name, each in FIELDS.items()}
CHOICES = {
    "event": ("edit", "command"),
    "severity": ("warn", "block"),
    "reading": ("code", "text", "auto"),
    "moment": ("commit", "push", "stop"),
}
#: Each kind's pattern, and an example.
_SHAPES = {
    "author": (r"command|(?:agent|model):[A-Za-z0-9_./-]{1,40}", "agent:NAME"),
    "time": (r"(?a)\d{4}-\d\d-\d\d[\dT:.+Z-]{0,25}", "2026-01-31"),
}
_ID = re.compile(r"l_[0-9a-f]{6,64}")


def checked_fields(project: Project, fields: Json) -> Json:
    """The fields that an author may set, checked, with paths made relative."""
    values = read_fields({name: v for name, v in fields.items() if name not in DERIVED})
    if "topics" in values:
        # Several often come in one text, which as a single phrase would match no request.
        topics = [topic for listed in values["topics"] for topic in listed.split(",")]
        values["topics"] = read_field("topics", topics)
    if "files" in values:
        values["files"] = relative_files(project, values["files"])
    for name in values.keys() & {"paths", "also_change"}:
        values[name] = _relative_globs(project, values[name], name)
    return values


def read_lesson(data: Any) -> Lesson:
    lesson = Lesson(**read_fields(data))
    require_words(lesson)
    return lesson


def read_fields(data: Any) -> Json:
    """Those of a lesson's fields that `data` has."""
    data = read_object(data, "lesson")
    return {name: read_field(name, value) for name, value in data.items() if name in FIELDS}


def read_field(name: str, value: Any, *, masked: bool = True) -> Any:
    """One field, checked. Null, "" and [] give its default.

    Without `masked`, secrets are not looked for, so the value must not be stored or shown as it is.
    """
    if not value and value in (None, "", [], ()):
        return FIELDS[name].default
    match _KINDS[name]:
        case "text":
            return read_text(value, name) if masked else _as_typed(value, name)
        case "regex" | "code":
            return _code(value, name) if masked else _as_typed(value, name)
        case "paths" | "phrases":
            return _list(value, name, masked)
        case "globs":
            return _globs(value, name, masked)
        case "name":
            return read_label(value, name) if read_text(value, name) else None
        case "flag":
            return read_flag(value, name)
        case kind if kind in _SHAPES:
            return _shaped(value, name, *_SHAPES[kind])
        case kind:
            return _choice(value, name, CHOICES[kind])


def require_words(lesson: Lesson) -> None:
    if not lesson.text.strip() and not lesson.thesis.strip():
        raise RuleViolation("text", "is blank, and so is the thesis", "Write the lesson out")


def read_object(value: Any, name: str) -> Json:
    if not isinstance(value, dict):
        raise RuleViolation(name, "must be a JSON object", "Write it as {...}")
    return value


def read_text(value: Any, name: str) -> str:
    return storable(_as_typed(value, name))


def storable(text: str) -> str:
    # A mask may be longer than its secret, and what is stored must be readable from an export.
    return clip(mask(clean(text)), MAX_TEXT) if text.strip() else ""


def read_label(value: Any, name: str) -> str:
    text = label(read_text(value, name))
    if not 0 < len(text) <= MAX_LABEL:
        raise RuleViolation(name, f"needs 1 to {MAX_LABEL} characters", "Use a short name")
    return text


def read_flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool):
        raise RuleViolation(name, "must be true or false", "Correct it")
    return value


def read_count(data: Mapping[str, Any], name: str) -> int:
    value = data.get(name, 0)
    if type(value) is not int or not 0 <= value <= _MAX_COUNT:
        raise RuleViolation(name, "must be a whole number, 0 or more", "Correct or remove it")
    return value


def read_id(value: Any) -> str:
    if not isinstance(value, str) or not _ID.fullmatch(value):
        raise RuleViolation("id", "must be l_ and then hex digits", "Put the lesson's id back")
    return value


def read_task_type(value: Any) -> str:
    return STANDING if value in (None, STANDING) else read_label(value, "task_type")


def read_given_task_type(value: Any) -> str:
    """A task type from a user. `standing`, the word that listings show, is accepted too."""
    task_type = read_task_type(None if value == "" else value)
    return STANDING if task_type == "standing" else task_type


def read_scope(value: Any) -> Scope:
    scope = value.strip().lower() if isinstance(value, str) else value
    if scope not in (None, "", "project", "user"):
        raise RuleViolation("scope", "must be project or user", "Correct it")
    return "user" if scope == "user" else "project"


def author(prefix: str, name: str) -> str:
    """A value for `recorded_by`. Messages show it unquoted, so it is kept to one plain word."""
    return prefix + (re.sub(r"[^A-Za-z0-9_./-]+", "-", mask(name)).strip("-")[:40] or "unknown")


def relative_files(project: Project, files: Iterable[str]) -> tuple[str, ...]:
    """A file outside the project keeps only its name, which is what recall matches on."""
    names = (_from_root(project, file) or PureWindowsPath(file).name for file in files)
    return tuple(filter(None, dict.fromkeys(names)))


def typed_in(project: Project, folder: Path, globs: Iterable[str]) -> tuple[str, ...]:
    """Globs that a person typed in a subfolder. One starts there if it fits better from there."""
    if folder == project.root or not folder.is_relative_to(project.root):
        return tuple(globs)
    # Imported late: only a command needs them.
    from ldd_mcp.lessons.triggers.globs import path_matches
    from ldd_mcp.project_files import list_files

    files, prefix = list_files(project.root)[0], folder.relative_to(project.root).as_posix()

    def fit(glob: str) -> tuple[bool, bool]:
        fixed = glob.partition("*")[0].rpartition("/")[0]
        return any(path_matches(file, [glob]) for file in files), (project.root / fixed).is_dir()

    def meant(given: str) -> str:
        sign, glob = _signed(given)
        here = posixpath.normpath(posixpath.join(prefix, glob))
        is_local = glob.partition("/")[0] in (".", "..")
        return sign + (here if is_local or fit(here) > fit(glob) else glob)

    return tuple(map(meant, globs))


def _as_typed(value: Any, name: str) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        raise RuleViolation(name, "must be text", "Put it in quotes")
    if len(value) > MAX_TEXT:
        raise RuleViolation(name, f"is longer than {MAX_TEXT:,} characters", "Shorten it")
    return clean(value)


def _code(value: Any, name: str) -> str:
    """Masking would change what a pattern matches, so a secret is refused instead."""
    text = _as_typed(value, name)
    if holds_secret(text):
        raise RuleViolation(
            name,
            "holds what looks like a secret, and it would be stored and shared as typed",
            "Put a placeholder such as KEY in its place",
        )
    return text


def _list(value: Any, name: str, masked: bool) -> tuple[str, ...]:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, (list, tuple)) or len(items) > MAX_ITEMS:
        raise RuleViolation(name, f"must list at most {MAX_ITEMS} texts", "Correct it")
    read = read_text if masked else _as_typed
    return tuple(filter(None, dict.fromkeys([read(item, name).strip() for item in items])))


def _globs(value: Any, name: str, masked: bool) -> tuple[str, ...]:
    globs = _list(value, name, masked)
    if "," not in "".join(globs):
        return globs
    return _list([part for glob in globs for part in _split_globs(glob)], name, masked)


def _split_globs(text: str) -> list[str]:
    """Several often come in one text. A comma in `{a,b}`, or in `docs/a,b.md`, is part of one."""
    parts = re.split(r",(?![^{\[]*[}\]])", text)
    signs = [{sign for sign in "/." if sign in part} for part in parts]
    alike = not any(signs) or set.intersection(*signs)
    return parts if alike or "*" in text or "/," in text or ", " in text else [text]


def _choice(value: Any, name: str, allowed: tuple[str, ...]) -> str:
    chosen = value.strip().lower() if isinstance(value, str) else ""
    if chosen not in allowed:
        raise RuleViolation(name, f"must be {' or '.join(allowed)}", "Correct it")
    return "" if chosen == "auto" else chosen


def _shaped(value: Any, name: str, pattern: str, example: str) -> str:
    if not isinstance(value, str) or not re.fullmatch(pattern, value):
        raise RuleViolation(name, f"must look like {example}", "Correct or remove it")
    return value


def _relative_globs(project: Project, globs: Iterable[str], field: str) -> tuple[str, ...]:
    relative = []
    for given in globs:
        sign, glob = _signed(given)
        name = _from_root(project, glob)
        if name is None:
            # As in .gitignore, `/src/*` starts at the project's root.
            first = glob.lstrip("/").partition("/")[0]
            is_anchored = "*" in first or (project.root / first).exists()
            name = glob.lstrip("/") if glob.startswith("/") and is_anchored else ".."
        if ".." in name.replace("\\", "/").split("/"):
            raise RuleViolation(
                field,
                f"{quoted(glob, 80)} is outside the project",
                "Write it from the project's root, as in src/*.py",
            )
        relative.append(sign + ("*" if name == "." else name))
    return tuple(dict.fromkeys(relative))


def _signed(glob: str) -> tuple[str, str]:
    return ("!", glob[1:]) if glob.startswith("!") else ("", glob)


def _from_root(project: Project, name: str) -> str | None:
    """None for an absolute path that is in none of the project's worktrees."""
    path = Path(name)
    if not path.is_absolute():
        is_elsewhere = PureWindowsPath(name).is_absolute()
        return None if is_elsewhere else name.removeprefix("./") or "."
    if worktree := project.worktree_of(path):
        inside = path if path.is_relative_to(worktree.root) and ".." not in path.parts else None
        relative = (inside or path.resolve()).relative_to(worktree.root).as_posix()
        return relative + "/" if name.endswith("/") and relative != "." else relative
    return None
