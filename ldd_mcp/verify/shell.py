"""Finds shell commands whose exit status is not that of their tests. It runs nothing."""

import re
from itertools import pairwise
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?P<comment>\#.*)|(?P<operator>&&|\|\||\|&|[;|\n]|&(?!>))|(?P<bracket>[()])
    |(?P<word>(?:\\[\s\S]|'[^']*'|"(?:\\[\s\S]|[^"\\])*"|`[^`]*`|\$\((?:[^()]|\([^()]*\))*\)
        |[<>]&|&>|[^\s;&|()])+)""",
    re.VERBOSE,
)
# Commands that prepare or supply something, and whose failure is not what a check is about.
_SETUP = re.compile(
    r"cd|pushd|popd|export|unset|set|source|\.|eval|umask|ulimit|trap|mkdir|rm|cp|touch|sleep"
    r"|echo|printf|cat|yes|ls|find|git|true|:|exit|clear|conda|nvm|\w+=.*"
)
_CONTROL_FLOW = frozenset(("if", "for", "while", "until", "case"))
_SHELLS = frozenset(("sh", "bash", "zsh", "dash", "ksh"))
_MAX_NESTING = 3

_PIPE = (
    "its exit status is that of the last command in the pipe, so failing tests would pass. "
    "Remove the pipe: only the end of the output is kept anyway"
)
_SEQUENCE = (
    "its exit status is that of the command after the last `;` or line break, so failing tests "
    "would pass. Join the commands with `&&`"
)
_FALLBACK = "the command after `||` replaces a failing status, so failing tests would pass. Drop it"
_BACKGROUND = "`&` does not wait for an exit status, so failing tests would pass. Remove it"


class _Command(NamedTuple):
    words: list[str]
    operator: str  # The one that follows it.

    @property
    def program(self) -> str:
        names = (word for word in self.words if not re.match(r"\w+=", word))
        return next(names, self.words[0]).rpartition("/")[2]

    @property
    def is_setup(self) -> bool:
        return _SETUP.fullmatch(self.program) is not None or "=" in self.program

    @property
    def can_fail(self) -> bool:
        """Whether it ends with, or passes on, a failing status."""
        return self.program == "false" or (
            self.program in ("exit", "return") and self.words[1:] != ["0"]
        )


def hidden_status(command: str) -> str | None:
    """How `command` could exit with 0 after a failure, and the repair. None if it cannot."""
    return _hidden_status(command, "", _MAX_NESTING)


def _hidden_status(script: str, options: str, depth: int) -> str | None:
    commands = _split(script)
    # The author of a script with branches, or one that reads `$?`, handles the status there.
    if any(command.program in _CONTROL_FLOW for command in commands):
        return None
    options += "".join(f" {' '.join(c.words)}" for c in commands if c.program == "set")
    stops_on_error = re.search(r" -[a-z]*e|-o errexit", options)
    keeps_pipe_status = re.search(r"-[a-z]*o pipefail", options) or "PIPESTATUS" in script
    passes_status_on = re.search(r"=\$\?|PIPESTATUS", script) and commands[-1].can_fail
    tested = False
    for index, (command, following) in enumerate(pairwise([*commands, None])):
        assert command
        if depth and (found := _inside_shell(command, depth)):
            return found
        tested |= not command.is_setup
        if not tested:
            continue
        if command.operator in ("|", "|&") and not keeps_pipe_status:
            return _PIPE
        if command.operator == "&" and not following:
            return _BACKGROUND
        if command.operator == "||" and following and following.is_setup:
            if not any(later.can_fail for later in commands[index + 1 :]):
                return _FALLBACK
            tested = False
        elif command.operator in (";", "\n") and following:
            if not (stops_on_error or passes_status_on or following.can_fail):
                return _SEQUENCE
        elif command.operator == "&":
            tested = False
    return None


def _inside_shell(command: _Command, depth: int) -> str | None:
    """The same test on the script of `bash -c SCRIPT`."""
    words = command.words
    start = next((n for n, word in enumerate(words) if word.rpartition("/")[2] in _SHELLS), None)
    if start is None:
        return None
    for index in range(start + 1, len(words) - 1):
        if re.fullmatch(r"-[a-z]*c[a-z]*", words[index]):
            script = words[index + 1]
            script = script[1:-1] if script[0] in "'\"" else script
            return _hidden_status(script, " ".join(words[start : index + 1]), depth - 1)
    return None


def _split(script: str) -> list[_Command]:
    commands = []
    words: list[str] = []
    for token in _TOKEN.finditer(script.replace("\\\n", " ")):
        if token["word"] and token["word"] not in ("{", "}"):
            words.append(token["word"])
        elif token["operator"] and words:
            commands.append(_Command(words, token["operator"]))
            words = []
        elif token["operator"] not in (None, "\n") and commands:
            # As in `{ tests; } | tail`, where the operator belongs to the whole group.
            commands[-1] = commands[-1]._replace(operator=token["operator"])
    return [*commands, _Command(words, "")] if words else commands
