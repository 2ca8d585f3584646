"""The one reader of a shell line: its simple commands, and how they are joined. It runs nothing."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, reduce
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ldd_mcp.project import worktree_top
from ldd_mcp.shell import starters
from ldd_mcp.shell.starters import EACH_SUBMODULE, TOP_LEVEL, program_of

if TYPE_CHECKING:
    from ast_grep_py import Rule, SgNode

MAX_LINE = 500_000
_MAX_NESTING = 5
_MAX_MENDED = 20
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_OPERATORS = {"&&": "&&", "||": "||", "|": "|", "|&": "|", ";": ";", "&": "&"}
_SIMPLE = ("command", "declaration_command", "unset_command", "test_command")
_GROUPS = ("subshell", "compound_statement", "do_group", "else_clause", "case_item")
_LOOPS = ("for_statement", "c_style_for_statement", "while_statement")
_BRANCHES = ("if_statement", "elif_clause", "case_statement", "function_definition")
_ASSIGNMENTS = ("variable_assignment", "variable_assignments")
_SUBSTITUTIONS = ("command_substitution", "process_substitution")

#: Indexes of commands that are known to have passed, and perhaps these two marks.
_Passed = frozenset[int]
_NONE: _Passed = frozenset()
_FAILS, _EXITS = -1, -2


@dataclass
class Command:
    """A simple command. Those of `sh -c`, `eval` and a git alias stand in that command's place."""

    words: list[str]
    """Unquoted, with the line's own variables filled in; other `$X` and `$(...)` stay as typed.
    Without assignments, wrappers and git's own options."""
    index: int = 0
    source: str = ""
    """As typed, without its redirections."""
    quoted: frozenset[str] = frozenset()
    """Those of its words that were written with quotes."""
    wrappers: list[str] = field(default_factory=list)
    """What came before the words, such as `A=1 sudo -u bob bash -c`."""
    git_options: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    """What the line sets or exports for it."""
    folder: str = "."
    """After `cd` and `git -C`, from where the line starts. See `folder_from`."""
    joined_by: str = ""
    """`&&`, `||`, `;`, `|` or `&`. A line break is `;`. Empty for the first."""
    after_passing: _Passed = _NONE
    """The indexes of the commands that must have exited with 0 if this one runs."""
    piped: bool = False
    """Its output goes into a pipe."""
    negated: bool = False
    background: bool = False
    substituted: bool = False
    """It is in `$(...)`, `<(...)` or `find -exec`, and comes before the command that holds that."""
    in_loop: bool = False
    conditional: bool = False
    """It is in an `if` or a `case`, or in a function's body."""
    pipefail: bool = False
    redirections: list[tuple[str, str]] = field(default_factory=list)
    """Such as `("2>&", "1")` and `(">", "log")`, those of its group too."""
    stdin: str = ""
    """Its here-document or here-string."""

    @property
    def program(self) -> str:
        """Without its folder. Empty for a bare redirection."""
        return program_of(self.words)

    @property
    def writes(self) -> list[str]:
        """The files that it redirects to."""
        return [
            target
            for sign, target in self.redirections
            if ">" in sign
            and not target.startswith(("/dev/", ">("))
            and not ("&" in sign[1:] and target.strip("-0123456789") == "")
        ]

    def folder_from(self, start: Path) -> Path | None:
        """Where it runs if the line starts in `start`. None if only running the line can tell."""
        before, top_level, folder = self.folder.rpartition(TOP_LEVEL)
        if top_level:
            start = Path(os.path.normpath(start / before))
            start = worktree_top(start) or start
            folder = folder.lstrip("/")
        folder = os.path.expanduser(os.path.expandvars(folder))  # noqa: PTH111
        return None if re.search(r"[$`*]", folder) else Path(os.path.normpath(start / folder))


class Line(NamedTuple):
    commands: list[Command]
    """In the order in which they start. Shared between callers: do not change them."""
    parsed: bool
    """If not, `commands` is a guess, and may be empty."""
    passed_if_zero: _Passed = _NONE
    """The indexes of the commands that must have run and exited with 0 if the line did."""


@lru_cache(maxsize=64)
def parse(line: str, *aliases: tuple[str, str]) -> Line:
    """Never raises. `aliases` are git's, each a name and its value."""
    if len(line) > MAX_LINE:
        return Line([], False)
    reader, shell = _Reader(), _Shell(aliases=dict(aliases))
    try:
        passed = shell.ended(reader.script(line, shell, Command([])))
    except RecursionError:
        return Line(reader.commands, False)
    return Line(reader.commands, reader.parsed, passed - {_FAILS} if reader.parsed else _NONE)


@dataclass
class _Shell:
    """What a command can change for those after it, and a subshell keeps to itself."""

    folder: str = "."
    earlier_folders: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)
    exported: frozenset[str] = frozenset()
    aliases: dict[str, str] = field(default_factory=dict)
    pipefail: bool = False
    errexit: bool = False
    depth: int = 0
    tested: bool = False
    """In a condition, or on the left of `&&` or `||`, where `set -e` has no effect."""
    may_have_left: bool = False
    """An `exit` may have ended it early, with 0."""

    def ended(self, passed: _Passed) -> _Passed:
        return _NONE if self.may_have_left else passed - {_EXITS}

    def child(self) -> "_Shell":
        return replace(self, variables=dict(self.variables), may_have_left=False)

    def started_by(self, command: Command, folder: str) -> "_Shell":
        """A new shell. `folder` is from that of the command."""
        return _Shell(
            _moved(command.folder, folder),
            variables=dict(command.environment),
            aliases=self.aliases,
            depth=self.depth + 1,
        )

    def set_options(self, words: Sequence[str]) -> None:
        for word, following in zip(words, [*words[1:], ""], strict=False):
            if re.fullmatch(r"[-+][a-zA-Z]+", word):
                named = following if word.endswith("o") else ""
                if "e" in word or named == "errexit":
                    self.errexit = word[0] == "-"
                if named == "pipefail":
                    self.pipefail = word[0] == "-"

    def apply(self, words: Sequence[str]) -> None:
        """Follow one of the shell's own commands."""
        name = program_of(words)
        operands = [word for word in words[1:] if word == "-" or not word.startswith("-")]
        if name == "popd" or (name == "cd" and operands == ["-"]):
            self.folder = self.earlier_folders[-1] if self.earlier_folders else "$OLDPWD?$"
            self.earlier_folders = self.earlier_folders[:-1]
        elif name in ("cd", "pushd"):
            self.earlier_folders += (self.folder,)
            self.folder = _moved(self.folder, operands[0] if operands else "~")
        elif name == "set":
            self.set_options(words[1:])
        elif name in ("export", "declare", "local", "readonly", "typeset"):
            self.variables.update(_assigned(operands))
            if name == "export":
                self.exported |= {word.partition("=")[0] for word in operands}
        elif name == "unset":
            self.variables.update(dict.fromkeys(operands, ""))
            self.exported -= set(operands)


class _Stage(NamedTuple):
    """A command or group, and the operator after it."""

    node: "SgNode | None"
    redirects: list["SgNode"]
    operator: str = ";"


class _Reader:
    """Each method takes `around`, a wordless command with what the enclosing syntax says, and
    returns the commands that have passed if the part that it read exits with 0."""

    def __init__(self) -> None:
        self.commands: list[Command] = []
        self.parsed = True
        self._joined_by = ""

    def script(self, text: str, shell: _Shell, around: Command) -> _Passed:
        root = _syntax(text)
        if root.kind() == "ERROR" or root.find(any=[{"kind": "ERROR"}, _MISSING]):
            self.parsed = False
        return self._sequence(root.children(), shell, around)

    def _sequence(self, nodes: Sequence["SgNode"], shell: _Shell, around: Command) -> _Passed:
        known = last = _NONE
        for statement in _split(_stages(nodes), (";", "&")):
            here = replace(around, after_passing=around.after_passing | known)
            if statement[-1].operator == "&":
                self._and_or(statement, shell.child(), replace(here, background=True))
                last = _NONE
            else:
                last, insisted = self._and_or(statement, shell, here)
                known |= insisted
        return known | last

    def _and_or(
        self, stages: Sequence[_Stage], shell: _Shell, around: Command
    ) -> tuple[_Passed, _Passed]:
        """Also returns those that have passed if the shell goes on, as after `a || exit 1`."""
        passed = insisted = _NONE
        operator = "&&"
        pipelines = list(_split(stages, ("&&", "||")))
        tested = shell.tested
        for pipeline in pipelines:
            shell.tested = tested or pipeline is not pipelines[-1] or _is_negated(pipeline)
            if operator == "&&":
                here = replace(around, after_passing=around.after_passing | passed)
                passed |= self._pipeline(pipeline, shell, here)
            else:
                fallback = self._pipeline(pipeline, shell, around)
                if _EXITS in fallback or (
                    _FAILS in fallback and shell.errexit and not shell.tested
                ):
                    insisted = passed if pipeline is pipelines[-1] else _NONE
                passed = passed if _FAILS in fallback else _NONE
            operator = pipeline[-1].operator
        shell.tested = tested
        if shell.errexit and len(pipelines) == 1 and not tested:
            insisted = passed
        return passed - ({_FAILS, _EXITS} if pipelines[1:] else set()), insisted

    def _pipeline(self, stages: Sequence[_Stage], shell: _Shell, around: Command) -> _Passed:
        negated = _is_negated(stages)
        passed = _NONE
        for stage in stages:
            piped = stage is not stages[-1]
            here = replace(around, piped=around.piped or piped, negated=around.negated or negated)
            if stages[1:]:
                child = shell.child()
                own = child.ended(self._stage(stage, child, here))
            else:
                own = self._stage(stage, shell, here)
            passed = passed | own if shell.pipefail else own
            self._joined_by = stage.operator
        return _NONE if negated else passed

    def _stage(self, stage: _Stage, shell: _Shell, around: Command) -> _Passed:
        node, kind = stage.node, stage.node.kind() if stage.node else "command"
        parts = node.children() if node else []
        if kind == "negated_command":
            return self._stage(stage._replace(node=parts[-1]), shell, around)
        redirects = stage.redirects
        if kind in _SIMPLE:
            redirects = [part for part in parts if part.kind().endswith("_redirect")] + redirects
            parts = [part for part in parts if not part.kind().endswith("_redirect")]
        around = replace(around, redirections=list(around.redirections))
        for redirect in redirects:
            parts += self._redirect(redirect, shell, around)
        if node is None or kind in _SIMPLE:
            words = [self._word(part, shell, around) for part in parts]
            typed = (part.text() for part in parts)
            quoted = [w for w, text in zip(words, typed, strict=True) if re.search("['\"]", text)]
            source = re.sub(r" \\-$", " -", node.text()) if node else ""
            return self._simple(
                words, shell, replace(around, source=source, quoted=frozenset(quoted))
            )
        if kind in _ASSIGNMENTS:
            for each in parts if kind == "variable_assignments" else [node]:
                shell.variables.update(_assigned([self._word(each, shell, around)]))
            return _NONE
        if kind == "subshell":
            child = shell.child()
            return child.ended(self._sequence(parts, child, around))
        if kind in _GROUPS or kind == "ERROR":
            return self._sequence(parts, shell, around)
        if kind in _LOOPS:
            self._sequence(parts, shell, replace(around, in_loop=True))
        elif kind in _BRANCHES:
            inner = shell.child() if kind == "function_definition" else shell
            self._branches(parts, inner, replace(around, conditional=True))
        else:
            self._word(node, shell, around)
        return _NONE

    def _branches(self, parts: Sequence["SgNode"], shell: _Shell, around: Command) -> None:
        kinds = [part.kind() for part in parts]
        then = kinds.index("then") if "then" in kinds else 0
        end = next((n for n, kind in enumerate(kinds) if kind.endswith("_clause")), len(parts))
        tested, shell.tested = shell.tested, True
        held = around.after_passing | self._sequence(parts[:then], shell, around)
        shell.tested = tested
        self._sequence(parts[then:end], shell, replace(around, after_passing=held))
        self._sequence(parts[end:], shell, around)

    def _redirect(self, node: "SgNode", shell: _Shell, command: Command) -> list["SgNode"]:
        """Note it on `command`. Returns arguments that the grammar took for a part of it."""
        parts = node.children()
        if node.kind() == "heredoc_redirect":
            arguments = node.field_children("argument")
            for part in parts:
                if part.kind() == "heredoc_body":
                    self._word(part, shell, command)
                    command.stdin = part.text()
                elif part.kind().endswith("_redirect"):
                    arguments += self._redirect(part, shell, command)
            return arguments
        targets = [p for p in parts if p.is_named() and p.kind() != "file_descriptor"]
        sign = "".join(part.text() for part in parts[: len(parts) - len(targets)])
        target = self._word(targets[0], shell, command) if targets else "-"
        if node.kind() == "herestring_redirect":
            command.stdin = target
        else:
            command.redirections.append((sign, target))
        return targets[1:]

    def _word(self, node: "SgNode", shell: _Shell, around: Command) -> str:
        """A word's value. The commands that it substitutes are listed on the way."""
        kind, text = node.kind(), node.text()
        if kind == "word":
            return re.sub(r"\\(.)", r"\1", text) if "\\" in text else text
        if kind in ("raw_string", "ansi_c_string"):
            return text.removeprefix("$")[1:-1]
        if kind == "string_content":
            return re.sub(r'\\([$`"\\])|\\\n', r"\1", text)
        if kind in _SUBSTITUTIONS:
            inside = replace(around, substituted=True, redirections=[], stdin="", wrappers=[])
            joined_by = self._joined_by
            self._sequence(node.children(), shell.child(), inside)
            self._joined_by = joined_by
            return text
        if kind in ("simple_expansion", "expansion") and text.strip("${}") in shell.variables:
            return shell.variables[text.strip("${}")][: MAX_LINE // 100]
        # Text between the parts, such as a line break in quotes, belongs to no part.
        value, position = "", 0
        for part in node.children():
            start = text.find(part.text(), position)
            value += text[position:start]
            value += "" if part.kind() == '"' else self._word(part, shell, around)
            position = start + len(part.text())
        return value + text[position:]

    def _repeated(self, command: Command, shell: _Shell) -> None:
        joined_by = self._joined_by
        for script, folder in starters.repeated_by(command.words):
            around = replace(command, substituted=True, in_loop=True, redirections=[], stdin="")
            self.script(script, shell.started_by(command, folder), around)
        self._joined_by = joined_by

    def _simple(self, words: list[str], shell: _Shell, command: Command) -> _Passed:
        # Outside quotes, a variable's value is split into words.
        if "$" in command.source:
            words = [
                piece
                for word in words
                for piece in ([word] if word in command.quoted or "$" in word else word.split())
            ]
        command.words, command.folder = words, shell.folder
        exported = {n: shell.variables[n] for n in shell.exported if n in shell.variables}
        command.environment = command.environment | exported
        _unwrap(command)
        if shell.depth < _MAX_NESTING:
            if inner := _inner_script(command, shell):
                script, inner_shell = inner
                around = replace(command)
                # An alias passes on its input and git's options, and is no wrapper.
                if command.program != "git":
                    around.stdin = ""
                    around.wrappers = [
                        *command.wrappers,
                        *[w for w in command.words if w != script][:2],
                    ]
                return inner_shell.ended(self.script(script, inner_shell, around))
            self._repeated(command, shell)
        command.git_options = command.git_options if command.program == "git" else []
        command.index, command.joined_by = len(self.commands), self._joined_by
        command.after_passing -= {_FAILS, _EXITS}
        command.pipefail = shell.pipefail
        self.commands.append(command)
        shell.apply(command.words)
        if command.program == "exit":
            status = command.words[1] if command.words[1:] else "$?"
            passes_on_failure = status == "$?" and command.joined_by == "||"
            if passes_on_failure or re.fullmatch("[1-9][0-9]{0,2}", status):
                return frozenset((_FAILS, _EXITS))
            shell.may_have_left = True
            return frozenset((_EXITS,))
        if command.program == "false":
            return frozenset((_FAILS,))
        return _NONE if command.in_loop else frozenset((command.index,))


_ONE_LINE: list["Rule"] = [{"kind": "command"}, {"kind": "file_redirect"}]
_DATA: list["Rule"] = [{"kind": "string_content"}, {"kind": "raw_string"}, {"kind": "heredoc_body"}]
#: The grammar mends a line that breaks off by making up an empty part.
_MISSING: "Rule" = {"regex": "^$", "not": {"any": [{"kind": "heredoc_body"}, {"kind": "program"}]}}


def _syntax(text: str) -> "SgNode":
    # Imported late: most hooks read no line.
    from ast_grep_py import SgRoot

    text = text.encode(errors="replace").decode().replace("\r\n", "\n")
    # The grammar splits a word that is continued on the next line.
    text = re.sub(r"(?<=\w)\\\n(?=\w)", "", text)
    root = SgRoot(text, "bash").root()
    # It drops a lone `-` before `<<` or `2>`, unless that is escaped.
    if dashes := {each.start() for each in re.finditer(r"(?<= )-(?= +(?:<<|\d[<>]))", text)}:
        for data in (node.range() for node in root.find_all(any=_DATA)):
            dashes.difference_update(range(data.start.index, data.end.index))
        text = "".join("\\-" if at in dashes else each for at, each in enumerate(text))
        root = SgRoot(text, "bash").root()
    # After a pipe of three, it may take the next lines for arguments. A `;` stops that.
    for _ in range(_MAX_MENDED):
        ends = [
            end
            for node in root.find_all(any=_ONE_LINE, regex="\n")
            for left, right in pairwise(p for p in node.children() if p.kind() != "comment")
            if re.match(
                r"[ \t]*(#.*)?\n",
                text[(end := left.range().end.index) : right.range().start.index + 1],
            )
        ]
        if not ends:
            break
        text = f"{text[: min(ends)]};{text[min(ends) :]}"
        root = SgRoot(text, "bash").root()
    return root


def _is_negated(pipeline: Sequence[_Stage]) -> bool:
    return pipeline[0].node is not None and pipeline[0].node.kind() == "negated_command"


def _stages(nodes: Sequence["SgNode"]) -> list[_Stage]:
    """Commands and operators in a row.

    The grammar's own nesting is not the shell's: it gives a redirection to the whole list before
    it, and puts what follows `<<END` inside the here-document.
    """
    stages: list[_Stage] = []

    def add(node: "SgNode") -> None:
        kind = node.kind()
        if kind in ("list", "pipeline", "redirected_statement"):
            if kind == "redirected_statement" and node.field("body") is None:
                stages.append(_Stage(None, []))
            for part in node.children():
                add(part)
        elif kind in _OPERATORS and stages:
            stages[-1] = stages[-1]._replace(operator=_OPERATORS[kind])
        elif kind.endswith("_redirect") and stages:
            stages[-1].redirects.append(node)
            for part in node.children() if kind == "heredoc_redirect" else ():
                if part.kind() in ("&&", "||", "pipeline") or part == node.field("right"):
                    add(part)
        elif node.is_named() and kind != "comment":
            stages.append(_Stage(node, []))

    for node in nodes:
        add(node)
    return stages


def _split(stages: Sequence[_Stage], operators: Sequence[str]) -> Iterator[Sequence[_Stage]]:
    start = 0
    for end, stage in enumerate(stages, 1):
        if stage.operator in operators or end == len(stages):
            yield stages[start:end]
            start = end


def _unwrap(command: Command) -> None:
    """Move assignments, wrappers and git's own options out of a command's words."""
    while words := command.words:
        end, folders = (1, []) if _ASSIGNMENT.match(words[0]) else starters.wrapper_in(words)
        if not end:
            break
        command.environment.update(_assigned(words[:1]))
        command.in_loop |= command.program == "xargs"
        command.folder = reduce(_moved, folders, command.folder)
        command.wrappers, command.words = command.wrappers + words[:end], words[end:]
    if options := starters.git_options_in(words):
        command.git_options = [*command.git_options, *options]
        command.words = [words[0], *words[len(options) + 1 :]]
        command.folder = reduce(_moved, starters.values_of(options, "-C"), command.folder)


def _inner_script(command: Command, shell: _Shell) -> tuple[str, _Shell] | None:
    """What `eval`, `sh -c`, `sh <<END` or a git alias runs, and in which shell."""
    words = command.words
    if command.program == "eval":
        return " ".join(words[1:]), replace(shell, depth=shell.depth + 1)
    if command.program == "git":
        shell.aliases = shell.aliases | starters.aliases_set_by(words, command.git_options)
        alias = starters.alias_script(words, shell.aliases)
        return alias and (alias[0], shell.started_by(command, alias[1]))
    if command.program not in starters.SHELLS:
        return None
    script, options = starters.shell_script(words, command.stdin)
    inner = shell.started_by(command, ".")
    inner.set_options(options)
    return (script, inner) if script else None


def _assigned(words: Sequence[str]) -> dict[str, str]:
    return dict(word.split("=", 1) for word in words if _ASSIGNMENT.match(word))


def _moved(folder: str, target: str) -> str:
    target = re.sub(r"^(?:\$PWD\b|\$\{PWD\}|\$\(pwd\))", ".", target)
    if target.startswith(("~", "$")) and not target.startswith((TOP_LEVEL, EACH_SUBMODULE)):
        return target
    joined = posixpath.join(folder, target)
    # `..` would cancel a part whose depth is not known yet.
    return joined if re.search("[$~`]", joined) else posixpath.normpath(joined)
