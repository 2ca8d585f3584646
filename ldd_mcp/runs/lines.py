"""The checks in a shell line, and what its other commands do to their status and their files."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ldd_mcp import shell
from ldd_mcp.project import from_environment
from ldd_mcp.runners import invocation
from ldd_mcp.runners.invocation import Invocation
from ldd_mcp.shell import Command, Line

#: They prepare or report, and whether they pass is not what a line is about.
_SET_UP = "cd pushd popd export unset set source . umask ulimit trap echo printf true : sleep exit"
_SUPPLIERS = "rm cp touch mkdir git find conda nvm ls cat yes clear"
_READERS = (
    "cat head tail grep egrep fgrep rg wc cut tr uniq nl column less more jq ls tree pwd which "
    "type command stat file diff cmp test [ [[ date env printenv ps du df basename dirname "
    "realpath false yes seq clear wait mkdir gh"
)
#: Programs that only read, unless one of their words matches.
_WRITES_WITH = {
    "sed": r"-[a-zA-Z]*i.*|--in-place.*",
    "awk": r"inplace|.*print.*>.*",
    "sort": r"-o.*|--output.*",
    "find": r"-(?:delete|exec\w*|ok\w*|fprint\w*)",
    "gh": r"checkout|clone|download|merge|sync",
}
#: Programs that write only files which they name: with which options, and which of the operands.
_NAMED_FILES = {
    "rm": (r"-.*", slice(None)),
    "tee": (r"-.*", slice(None)),
    "touch": (r"-c", slice(None)),
    "mv": (r"-[fnv]+", slice(None)),
    "cp": (r"-[fnpv]+", slice(-1, None)),
    "sed": (r"-[Enr]*(?:i.*|e)?|--in-place.*", slice(1, None)),
}
_GIT_READERS = (
    "add commit push fetch status diff log show branch tag remote config grep blame rev-parse "
    "rev-list ls-files describe shortlog reflog merge-base check-ignore cat-file"
)
_GIT_LEAVES_FILES = (
    r"(?:checkout|switch)(?: -q| --quiet)? (?:-q?[bBcC]|--create) \S+(?: -q| --quiet)?"
    r"|stash list.*|rm (?:.* )?--cached\b.*"
    r"|restore(?!.* (?:--worktree|-W)\b) (?:.* )?--staged\b.*"
    r"|reset(?!.* --(?:hard|merge|keep)\b).*"
)


class Check(NamedTuple):
    command: Command
    what: Invocation
    is_required: bool = False


def read(command: Command, start: Path) -> Invocation | None:
    """None if only running the line can tell its folder."""
    folder = command.folder_from(start)
    if folder is None or not command.words:
        return None
    return invocation.read(["!"] * command.negated + command.words, folder)


def parts(line: str, start: Path) -> list[Check]:
    """The commands that a line is about, known or not."""
    commands = (each for each in shell.parse(line).commands if not is_set_up(each))
    own = (each for each in commands if not each.substituted and each.joined_by != "|")
    return [Check(each, what) for each in own if (what := read(each, start))]


def checks_in(line: Line, start: Path, required: Iterable[str] = ()) -> list[Check]:
    """The known checks, and any command that one of the `required` lines names."""
    wanted = [part.what for text in required for part in parts(text, start)]
    found = []
    for command in line.commands:
        if is_set_up(command) or not (what := read(command, start)):
            continue
        # A requirement may belong to any folder of the project.
        is_required = any(what.covers(each._replace(folder=what.folder)) for each in wanted)
        if what.kinds or is_required:
            found.append(Check(command, what, is_required))
    return found


def is_set_up(command: Command) -> bool:
    return command.program in ("", *_SET_UP.split())


def may_write(command: Command) -> bool:
    """Whether a command may change a work tree's files. An unknown one may."""
    program, words = command.program, command.words
    what = invocation.read(words, Path()) if words else None
    if what and what.kinds:
        # What a check's output is sent to is an artifact.
        return what.rewrites
    files = [word for word in words[1:] if not word.startswith("-")] if program == "tee" else []
    if not all(map(_is_scratch, [*command.writes, *files])):
        return True
    if program == "git":
        rest = " ".join(words[1:])
        return rest.partition(" ")[0] not in _GIT_READERS.split() and not re.fullmatch(
            _GIT_LEAVES_FILES, rest
        )
    if program in _WRITES_WITH:
        return any(re.fullmatch(_WRITES_WITH[program], word) for word in words[1:])
    return not (is_set_up(command) or program in (*_READERS.split(), "tee") or (what and what.idle))


def files_written(command: Command) -> list[str] | None:
    """The names or globs of all that a command writes or deletes. None unless its words show."""
    program, words = command.program, command.words[1:]
    options = [word for word in words if word.startswith("-")]
    names = [word for word in words if word and not word.startswith("-")]
    if program != "tee" and not may_write(replace(command, redirections=[])):
        return command.writes
    if program not in _NAMED_FILES or command.in_loop:
        return None
    plain_options, written = _NAMED_FILES[program]
    is_plain = all(re.fullmatch(f"--|{plain_options}", each) for each in options)
    return [*command.writes, *names[written]] if is_plain else None


def only_looks(text: str) -> bool:
    """Whether a line only reads, tests or lints, so that it made no change seen beside it."""

    def looks(command: Command) -> bool:
        what = invocation.read(command.words, Path()) if command.words else None
        # A build may generate source, and the others run scripts that the line does not show.
        if (what and "build" in what.kinds) or command.program in ("source", ".", "trap"):
            return False
        # One of them may be no check, as in `make test gen`.
        if what and what.runner.operands == "tasks" and len(what.operands) > len(what.kinds):
            return False
        if command.program == "git" and command.words[1:2] in (["commit"], ["push"]):
            return False
        return files_written(command) == []

    line = shell.parse(text)
    return line.parsed and all(map(looks, line.commands))


def _is_scratch(target: str) -> bool:
    places = ("/tmp/", "/dev/", "$TMPDIR", f"{Path(from_environment('TMPDIR') or '/tmp')}/")
    return target.startswith(places) or target.endswith((".log", ".out"))


def pipe_after(line: Line, command: Command) -> list[Command]:
    """The commands through which its output goes."""
    pipe: list[Command] = []
    for later in line.commands[command.index + 1 :] if command.piped else ():
        if later.joined_by == "|" and not later.substituted:
            pipe.append(later)
            if not later.piped:
                break
    return pipe


def hidden_status(text: str) -> str | None:
    """How a line could exit with 0 after its tests failed, and the repair. None if it cannot."""
    line = shell.parse(text)
    # The author of a script with branches, or one that reads `$?`, handles the status there.
    if any(each.conditional or each.in_loop for each in line.commands) or (
        re.search(r"=\$\?|PIPESTATUS", text)
        and line.commands[-1:]
        and line.commands[-1].program == "exit"
    ):
        return None
    for command in line.commands if line.parsed else ():
        if is_set_up(command) or command.program in _SUPPLIERS.split():
            continue
        if command.substituted or command.negated:
            continue
        script = re.search(r"\0(?:ba|z)?sh\0-[a-z]*c\0([^\0]*)", "\0".join(command.words))
        if script and (inner := hidden_status(script[1])):
            return inner
        later = line.commands[command.index + 1 :]
        if command.index in line.passed_if_zero or (command.background and later):
            continue
        if command.piped and not command.pipefail:
            return (
                "its exit status is that of the last command in the pipe, so failing tests would "
                "pass. Remove the pipe: only the end of the output is kept anyway"
            )
        if command.background:
            return "`&` does not wait for an exit status, so failing tests would pass. Remove it"
        fallback = next((each for each in later if each.joined_by == "||"), None)
        if fallback and is_set_up(fallback):
            return (
                "the command after `||` replaces a failing status, so failing tests would pass. "
                "Drop it"
            )
        if not fallback and any(each.joined_by == ";" for each in later):
            return (
                "its exit status is that of the command after the last `;` or line break, so "
                "failing tests would pass. Join the commands with `&&`"
            )
    return None
