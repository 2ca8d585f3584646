"""What one command checks, whichever way it is spelled, and whether that covers another."""

import os
import re
from collections.abc import Callable, Collection, Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import Literal, NamedTuple

from ldd_mcp.runners.runner import Kind, Runner
from ldd_mcp.runners.table import (
    CONTAINER,
    HARMLESS,
    IDLE,
    LAUNCHER,
    LAUNCHERS_WITH_DASHES,
    NO_CHECK,
    PROGRAM_FOLDER,
    RUNNERS,
    TASK_WORDS,
)

Likeness = Literal["same", "narrowed"]

_UNKNOWN = Runner("unknown", kind=None, operands="filters")
_SCRIPT = (
    r"(?:.*/)?(?:run[-_]?)?((?:tests?|lint|build|check|fmt|format)(?::\w+)?)(?:\.(?:sh|[cm]?js))?"
)


class Invocation(NamedTuple):
    runner: Runner
    program: str
    """Its name, with any subcommand."""
    folder: Path
    operands: tuple[str, ...]
    options: frozenset[str]
    """Those that make it another command."""
    narrowing: frozenset[str]
    kinds: tuple[Kind, ...] = ()
    """Empty if it is no known check."""
    rewrites: bool = False
    lenient: bool = False
    idle: bool = False
    stricter: frozenset[str] = frozenset()

    @property
    def identity(self) -> tuple[str, ...]:
        """Equal, in one folder, for commands that check the same."""
        operands = () if self._scope == [self.folder] else self.operands
        return (
            *self.program.split(),
            *sorted(self.options | self.narrowing | self.stricter),
            *operands,
        )

    @property
    def starts_others(self) -> bool:
        """Whether its output may be that of any runner."""
        return self.runner.operands in ("tasks", "script") or self.runner is _UNKNOWN

    def is_narrowed(self, files: Callable[[], Collection[Path]] | None = None) -> bool:
        """Whether it takes less than the bare command would. See `covers` for `files`."""
        tasks = self.operands if self.starts_others else ()
        whole = ("./...",) if self.runner.operands == "packages" else tasks
        return self.covers(self._replace(operands=whole, narrowing=frozenset()), files) != "same"

    def covers(
        self, required: "Invocation", files: Callable[[], Collection[Path]] | None = None
    ) -> Likeness | None:
        """`files` gives the test files, since naming the folder that has them all is no less."""
        if self.runner is not required.runner or self.program != required.program or self.idle:
            return None
        if self.options != required.options or not self.narrowing >= required.narrowing:
            return None
        wanted, taken = required._scope, self._scope
        if wanted is None or taken is None:
            likeness = self._covers_operands(required)
        elif all(_within(path, taken) for path in wanted):
            likeness = "same"
        elif any(_within(path, wanted) for path in taken):
            tests = [p for p in files() if _within(p, wanted)] if files and self._tests else []
            likeness = "same" if tests and all(_within(p, taken) for p in tests) else "narrowed"
        else:
            return None
        is_less = self.narrowing != required.narrowing or not self.stricter >= required.stricter
        return "narrowed" if likeness and is_less else likeness

    @property
    def _tests(self) -> bool:
        return self.kinds == ("tests",)

    @property
    def _scope(self) -> list[Path] | None:
        """The places that it takes, each with all that lies below it."""
        operands = self.operands or (".",)
        if self.runner.operands == "packages":
            operands = tuple(o if o.endswith("...") else f"{o}/<package>" for o in operands)
        elif self.runner.operands != "paths":
            return None
        names = (each.removesuffix("...").replace("::", "/") for each in operands)
        return [Path(os.path.normpath(self.folder / name)) for name in names]

    def _covers_operands(self, required: "Invocation") -> Likeness | None:
        if not self.folder.is_relative_to(required.folder):
            return None
        if self.runner.operands in ("tasks", "script"):
            if not set(self.operands) >= set(required.operands):
                return None
            is_less = bool(self.operands) and not required.operands
        else:
            if self.operands[: len(required.operands)] != required.operands:
                return None
            is_less = self.operands != required.operands
        return "narrowed" if is_less or self.folder != required.folder else "same"


def read(words: Sequence[str], folder: Path) -> Invocation:
    typed = words[:1]
    words, folder = _without_launchers(list(words), folder)
    if container := re.match(f"(?:{CONTAINER}) ", " ".join(words)):
        start = container[0].count(" ")
        if "install" in words:
            return _parse(_UNKNOWN, words, 1, folder)
        tails = (read(words[at:], folder) for at in range(start + 1, min(len(words), 30)))
        kinds = next((each.kinds for each in tails if each.kinds), ())
        return _parse(_UNKNOWN, words, 1, folder)._replace(kinds=kinds)
    runner, length, words = _runner_of(words)
    found = _parse(runner, words, length, folder)
    # A project's own script, told from the shell's `test` by its path or its launcher.
    if (
        runner is _UNKNOWN
        and list(typed) != ["test"]
        and (script := re.fullmatch(_SCRIPT, words[0]))
    ):
        kinds = _task_kinds(runner, [script[1]])
        return found._replace(kinds=kinds, rewrites="format" in kinds)
    # A package manager also starts the programs that it installed.
    if runner.operands == "script" and found.operands and found.operands[0] in words[1:]:
        start = words.index(found.operands[0], 1)
        start += words[start] == "exec"
        inner = read(words[start:], found.folder) if words[start:] else found
        if "run" not in words[:start] and inner.kinds and words[start] != "build":
            outer = _parse(runner, words[:start], length, folder)
            return inner._replace(narrowing=inner.narrowing | outer.narrowing)
    return found


def _within(path: Path, places: Sequence[Path]) -> bool:
    return any(map(path.is_relative_to, places))


def _bare(program: str) -> str:
    name = re.sub(rf"^(?:{PROGRAM_FOLDER})|\.(?:exe|cmd|bat)$|(?<=\w)@[\w.^~]+$", "", program)
    return (name.removesuffix(".js") if "node_modules" in program else name).removeprefix("./")


def _without_launchers(words: list[str], folder: Path) -> tuple[list[str], Path]:
    valued = _options(f"{LAUNCHER.harmless} {LAUNCHER.folder_option}")
    while words:
        words[0] = _bare(words[0])
        launcher = re.match(f"(?:{LAUNCHER.command}) ", " ".join(words))
        if not launcher:
            break
        rest = words[launcher[0].count(" ") :]
        if "--" in rest and words[0] in LAUNCHERS_WITH_DASHES:
            rest = rest[rest.index("--") :]
        while rest and re.match(r"-|\w+=", rest[0]) and rest[0] not in ("-", "-c", "-e"):
            name, has_value, value = rest.pop(0).partition("=")
            if valued.get(name) and not has_value and rest:
                value = rest.pop(0)
            if name in _options(LAUNCHER.folder_option):
                folder = Path(os.path.normpath(folder / value))
        if not rest or rest[0].startswith("-"):
            break
        words = rest
    return words, folder


def _runner_of(words: list[str]) -> tuple[Runner, int, list[str]]:
    """The runner, how many words name it, and the words with those first."""
    if words[1:2] and words[1].startswith("+"):  # A toolchain.
        words = [words[0], *words[2:]]
    orders = [words]
    if words[1:2] == ["-C"]:  # A folder, perhaps before a subcommand.
        orders.append([words[0], *words[3:4], *words[1:3], *words[4:]])
    # Compiling every runner's pattern would take a hook 10 ms.
    likely = (r for r in RUNNERS if r.command and words[0] in r.command.replace("\\", ""))
    for runner, order in product(likely, orders):
        if start := re.match(f"(?:{runner.command})(?= |$)", " ".join(order)):
            return runner, start[0].count(" ") + 1, order
    return _UNKNOWN, 1, words


@cache
def _options(listed: str) -> dict[str, bool]:
    """Each option, and whether it takes a value."""
    return {word.removesuffix("="): word.endswith("=") for word in listed.split()}


_ROLES = ("harmless", "stricter", "narrowing", "other", "idle", "lenient", "rewriting", "checking")


def _parse(runner: Runner, words: list[str], length: int, folder: Path) -> Invocation:
    listed = {"": HARMLESS, "common": "" if runner is _UNKNOWN else IDLE} | {
        role: getattr(runner, role) for role in (*_ROLES, "folder_option", "task_option")
    }
    roles = {name: role for role, names in listed.items() for name in _options(names)}
    valued = _options(" ".join(listed.values()))
    has_tasks = runner.operands in ("tasks", "script")
    given: dict[str, list[str]] = {role: [] for role in (*listed, "operand")}
    passed_on = False
    for name, value in _split(words[length:], valued):
        name = dict(runner.spellings).get(name, name)
        role = roles.get(name, "other" if name.startswith("-") else "operand")
        if name == "--":
            passed_on = True
        elif role == "folder_option" and not passed_on:
            folder = Path(os.path.normpath(folder / value))
        elif role == "task_option":
            given["operand"] += value.split(",")
        elif name.startswith("--watch") and value == "false":
            continue
        elif role == "operand" and has_tasks and _is_argument(runner, name, given, passed_on):
            given["narrowing"].append(name)
        elif not (has_tasks and name.isdigit()):
            given[role].append(f"{name}={value}" if value else name)
    operands = given["operand"]
    if runner.operands == "script":
        operands = _script_named(runner, operands)
    needs_a_mode = runner.rewriting and runner.checking
    idle = (
        given["idle"]
        or given["common"]
        or (needs_a_mode and not given["rewriting"] + given["checking"])
    )
    kinds = _task_kinds(runner, operands) if has_tasks else (runner.kind,) if runner.kind else ()
    rewrites = bool(given["rewriting"]) or ("format" in kinds and not given["checking"])
    return Invocation(
        runner,
        _program(runner, words[:length]),
        folder,
        tuple(operands),
        frozenset(given["other"] + given["lenient"]),
        frozenset(given["narrowing"]),
        () if idle else kinds,
        rewrites and not idle,
        bool(given["lenient"]),
        bool(idle),
        frozenset(given["stricter"]),
    )


def _program(runner: Runner, words: list[str]) -> str:
    """One spelling, whether or not a subcommand that only says "run" is typed."""
    named = [words[0], *(word for word in words[1:] if word not in ("run", "r", "discover"))]
    return " ".join(dict(runner.spellings).get(word, word) for word in named)


def _split(words: Sequence[str], valued: dict[str, bool]) -> list[tuple[str, str]]:
    """Each option with its value, and each other word. `-xvn4` is three options."""
    found = []
    rest = list(reversed(words))
    while rest:
        word = rest.pop()
        name, has_value, value = word.partition("=") if word.startswith("-") else (word, "", "")
        if name not in valued and word[:2] in valued and word[1] != "-":
            name, value = word[:2], word[2:]
            has_value = value
            if not valued[name]:
                if not all(f"-{letter}" in valued or letter.isdigit() for letter in value[:1]):
                    name, value = word, ""
                elif not value.isdigit():
                    rest.append(f"-{value}")
                    value = ""
        if valued.get(name) and not has_value and rest:
            value = rest.pop()
        found.append((name, value))
    return found


def _is_argument(runner: Runner, word: str, given: dict[str, list[str]], passed_on: bool) -> bool:
    """Whether a word after a task runner's name is given to the task, and is no other task."""
    tasks = [each for each in given["operand"] if each not in ("run", "run-script")]
    if passed_on or "=" in word or (tasks and runner.operands == "script"):
        return True
    takes_arguments = runner.tasks_take_arguments and not _task_kind(word)
    return bool(tasks) and (takes_arguments or "/" in word)


def _script_named(runner: Runner, operands: list[str]) -> list[str]:
    if operands[:1] in (["run"], ["run-script"]):
        return operands[1:]
    if operands in (["t"], ["test"]):
        return ["test"]
    is_own = re.fullmatch(runner.own_commands, " ".join(operands))
    return [f"install:{each}" for each in operands] if is_own else operands


def _task_kinds(runner: Runner, tasks: Sequence[str]) -> tuple[Kind, ...]:
    kinds = [_task_kind(task) for task in tasks] or [runner.kind]
    kinds += ["build" for task in tasks if task in runner.build_tasks.split()]
    return tuple(dict.fromkeys(filter(None, kinds)))


def _task_kind(task: str) -> Kind | None:
    words = re.findall(r"[a-z][a-z\d]*", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", task).lower())
    if any(re.fullmatch(NO_CHECK, word) for word in words):
        return None
    for kind, pattern in TASK_WORDS.items():
        if any(re.fullmatch(pattern, word) for word in words):
            return "lint" if kind == "format" and "check" in words else kind
    return None
