"""How a command, or each check of a line, ended: by its status, or else by its own output.

A pass needs a sign that no failing run could have left. In doubt there is no verdict.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import NamedTuple

from ldd_mcp import files, git
from ldd_mcp.errors import LddError
from ldd_mcp.project import worktree_top
from ldd_mcp.runners.invocation import Invocation
from ldd_mcp.runners.output import Output, names
from ldd_mcp.runners.runner import Gate
from ldd_mcp.runs import lines
from ldd_mcp.runs.lines import Check
from ldd_mcp.shell import Command, Line, parse

# Signals that come from outside. A crash, such as SIGSEGV or SIGABRT, is the code's own failure.
_STOPPED_BY = {1: "SIGHUP", 2: "SIGINT", 3: "SIGQUIT", 9: "SIGKILL", 15: "SIGTERM"}
_NEVER_RAN = {126: "is not executable", 127: "was not found", 9009: "was not found"}  # 9009: cmd
_WINDOWS_CTRL_C = 0xC000013A
_TIMED_OUT = 124

_HIDDEN = "had its exit status hidden, and its output does not show how it ended"
_TROUBLE = r"(?m)command not found$|: not found$|^(?:Killed|Terminated|Aborted|Segmentation fault)"
_COMPLAINT = r"(?im)^\W*(?:error|fatal)\b|not found\.?$"
_LAST_LINES = 5
_MAX_SCRIPTS = 3
_TIMEOUT = (
    r"(?:^|[ /])g?timeout (?:(?:-s ?|--signal[= ])(?P<signal>\S+) |(?:-k|--kill-after) \S+ |-\S+ )*"
    r"(?P<limit>\S+)"
)
_SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600}
_FILE_READERS = ("cat", "tail", "head", "grep", "egrep", "rg")


def _stopped_by(status: int) -> str | None:
    if status == _WINDOWS_CTRL_C:
        return "Ctrl-C"
    # A shell reports the signal that ended its child as 128 + n.
    return _STOPPED_BY.get(-status) or _STOPPED_BY.get(status - 128)


def why_no_verdict(
    status: int, command: str, output: Output, *, partial: bool = False
) -> str | None:
    """Why this ending is neither a pass nor a failure. Completes the sentence "it ...".

    None if the status can be trusted. A negative `status` is a signal, as in `subprocess`.
    """
    if status in _NEVER_RAN:
        return f"exited with status {status}: a command in it {_NEVER_RAN[status]}"
    if signal := _stopped_by(status):
        return f"was stopped by {signal}"
    if status == _TIMED_OUT and names(command, "g?timeout"):
        return "was ended by its own `timeout`"
    if cause := output.why_untested(status, command, partial=partial):
        return f"{cause} (exit status {status})"
    if status == 0 and (hidden := lines.hidden_status(command)) and output.shows_failures:
        return f"exited with 0, yet its output shows failures: {hidden}"
    return None


class Ending(NamedTuple):
    status: int | None = None
    shown: bool | None = None
    """Whether it passed by its output, where the status is not known."""
    unknown: str | None = None
    """Why there is no verdict. Completes the sentence "it ..."."""
    partial: bool = False
    """Whether some of its output is missing."""

    @property
    def passed(self) -> bool | None:
        return self.shown if self.status is None else self.status == 0


class _View(NamedTuple):
    """What became of a check's output."""

    seen: bool = True
    has_start: bool = True
    has_end: bool = True
    one_line: bool = False
    greps: tuple[Command, ...] = ()

    @property
    def is_whole(self) -> bool:
        return self.seen and self.has_start and self.has_end and not self.greps

    def would_show(self, last_line: str) -> bool:
        return self.has_end and all(_keeps(grep, last_line) for grep in self.greps)


def endings(
    line: Line,
    checks: Sequence[Check],
    status: int | None,
    output: str,
    *,
    cut: bool = False,
    seconds: float = inf,
) -> dict[int, Ending]:
    """By each check's index. One that a failure before it kept from running is left out.

    The line took at most `seconds`.
    """
    reader = _Reader(line, checks, status, output, cut, seconds)
    found: dict[int, Ending] = {}
    for check in checks:
        earlier = (found[index] for index in check.command.after_passing if index in found)
        if not any(each.passed is False for each in earlier):
            view = _view(line, check.command, output, cut=cut)
            ending = reader.ending(check, view, found)
            found[check.command.index] = ending._replace(partial=not view.is_whole)
    # That a check passed shows that those which it waited for did too.
    for check in checks:
        for later in checks:
            index = check.command.index
            waited = index in later.command.after_passing and reader.trusts_status(check)
            if waited and found.get(later.command.index, Ending()).passed and found[index].unknown:
                found[index] = Ending(0, partial=found[index].partial)
    return found


class _Reader(NamedTuple):
    line: Line
    checks: Sequence[Check]
    status: int | None
    text: str
    cut: bool
    seconds: float

    def ending(self, check: Check, view: _View, earlier: dict[int, Ending]) -> Ending:
        command, what = check.command, check.what
        if not self.line.parsed:
            return Ending(unknown="was in a line that could not be parsed")
        if command.background:
            return Ending(unknown="ran in the background")
        if command.in_loop or command.substituted:
            return Ending(unknown="ran in a loop or a substitution")
        status = self._status(check, earlier)
        if status is not None and (status or self.trusts_status(check)):
            return Ending(status)
        if what.runner.lists_failures and status == 0 and view.is_whole:
            return Ending(shown=not Output(self.text, what.runner).shows_failures)
        if self.cut:
            return Ending(unknown="had its exit status hidden, and too much output to read")
        shown = self._by_output(check, view, earlier) if view.seen else None
        return Ending(shown=shown, unknown=_HIDDEN if shown is None else None)

    def trusts_status(self, check: Check) -> bool:
        what = check.what
        return not what.lenient and (what.rewrites or not what.runner.lists_failures)

    def _status(self, check: Check, earlier: dict[int, Ending]) -> int | None:
        """The check's own exit status, if the line's or an `echo` tells it."""
        command, commands = check.command, self.line.commands
        if command.negated:
            alone = all(lines.is_set_up(each) for each in commands if each is not command)
            return self.status if alone and command is commands[-1] else None
        if command.index in self.line.passed_if_zero:
            if self.status == 0:
                return 0
            others = (commands[index] for index in self.line.passed_if_zero - {command.index})
            if self.status is not None and all(
                _cannot_fail(each) or earlier.get(each.index, Ending()).passed for each in others
            ):
                return self.status
        return None if command.conditional or command.joined_by == "||" else self._echoed(command)

    def _echoed(self, command: Command) -> int | None:
        last = (lines.pipe_after(self.line, command) or [command])[-1]
        variable = r"\$\{?PIPESTATUS\[0\]\}?" if command.piped else r"\$\?"
        for echo in self.line.commands[last.index + 1 :]:
            if echo.program != "echo" or echo.piped or echo.writes:
                continue
            around = re.split(variable, " ".join(echo.words[1:]))
            if len(around) == 2 and (echo.index, echo.joined_by) == (last.index + 1, ";"):
                pattern = rf"(?m)^{re.escape(around[0])}(\d{{1,3}}){re.escape(around[1])}$"
                if len(found := re.findall(pattern, self.text)) == 1:
                    return int(found[0])
            elif (
                command.index in echo.after_passing
                and around[0].strip()
                and self.text.splitlines().count(around[0]) == 1
                and sum(each.words == echo.words for each in self.line.commands) == 1
                and not Output(self.text).shows_failures
            ):
                return 0
        return None

    def _by_output(self, check: Check, view: _View, earlier: dict[int, Ending]) -> bool | None:
        what = check.what
        own, anyones = Output(self.text, what.runner), Output(self.text)
        # Their output could be taken for this check's.
        twins = [c for c in self.checks if c is not check and _may_print_alike(c.what, what)]
        doubted = [c for c in twins if not earlier.get(c.command.index, Ending()).passed]
        if own.shows_failures:
            return None if any(c.what.runner is what.runner for c in doubted) else False
        if what.starts_others and anyones.shows_known_failures:
            announces = what.runner.silence == "ends well" and view.would_show(
                what.runner.last_word
            )
            return None if doubted or announces else False
        # A runner that is stopped may have reported only the tests that had passed by then.
        if what.lenient or _stopped_by(self.status or 0) or re.search(_TROUBLE, self.text):
            return None
        if twins and anyones.shows_known_failures:
            return None
        copies = 1 + sum(c.what.runner is what.runner for c in twins)
        return self._shows_pass(check.command, what, view, self.text, copies) or None

    def _shows_pass(
        self,
        command: Command,
        what: Invocation,
        view: _View,
        text: str,
        copies: int,
        depth: int = 0,
    ) -> bool:
        runner = what.runner
        if runner.last_word and not view.would_show(runner.last_word):
            return False
        if runner.needs_all_output and not view.is_whole:
            return False
        output, signal = Output(text, runner), self._timeout_signal(command)
        # After TERM, a good ending that nothing can follow is still one. INT asks for a summary.
        if signal and (runner.last_word or signal not in ("TERM", "KILL")):
            return False
        if output.good_endings >= copies:
            sees_beside = view.has_end and not (view.greps or view.one_line)
            return view.is_whole or all(
                (sees_beside and output.has(gate.clear)) or not _is_gated(command, what, gate)
                for gate in runner.gates
            )
        if self._has_run(command) and not signal:
            is_quiet = {"-q", "--quiet", "-s", "--silent"}.intersection(command.words)
            # A task runner's complaint about its own file takes up several lines.
            sees_enough = not view.greps and (view.has_start or text.count("\n") >= _LAST_LINES)
            if runner.silence == "ends well" and sees_enough and not is_quiet:
                return not re.search(_COMPLAINT, text)
            if runner.silence and view.is_whole and not self._without_echoes(text):
                return runner.silence == "passes"
        if depth < _MAX_SCRIPTS and (last := _end_of_script(what)):
            text = re.sub(r"(?m)^(?:[>$] .*|yarn run v.*|Done in .*)$", "", text)
            return self._shows_pass(command, last, view, text, copies, depth + 1)
        return False

    def _timeout_signal(self, command: Command) -> str | None:
        """What a `timeout` around the command sends, if its time may have run out."""
        found = re.search(_TIMEOUT, " ".join(command.wrappers))
        if not found:
            return None
        limit = re.fullmatch(r"(\d*\.?\d+)([smh]?)", found["limit"])
        if limit and self.seconds < float(limit[1]) * _SECONDS_IN[limit[2]]:
            return None
        return (found["signal"] or "TERM").upper().removeprefix("SIG")

    def _has_run(self, command: Command) -> bool:
        """Silence means nothing from a command that may not have started."""
        waited_for = command.after_passing
        return (
            self.status == 0
            and not (command.conditional or command.joined_by == "||")
            and all(
                index in self.line.passed_if_zero or _cannot_fail(self.line.commands[index])
                for index in waited_for
            )
        )

    def _without_echoes(self, text: str) -> str:
        echoed = {" ".join(c.words[1:]) for c in self.line.commands if c.program == "echo"}
        return "".join(line for line in text.splitlines() if line not in echoed).strip()


def _cannot_fail(command: Command) -> bool:
    in_pipe = command.joined_by == "|" and command.program in ("cat", "tee", "tail")
    return in_pipe or (lines.is_set_up(command) and command.program not in ("source", "."))


def _may_print_alike(other: Invocation, what: Invocation) -> bool:
    return other.runner is what.runner or other.starts_others or what.starts_others


def _is_gated(command: Command, what: Invocation, gate: Gate) -> bool:
    texts = [" ".join(command.words)]
    with suppress(OSError, LddError):
        for path in what.folder.iterdir():
            is_settings = re.fullmatch(what.runner.set_up, path.name)
            texts += [files.read_text(path)] if is_settings and path.is_file() else []
    if any(re.search(gate.setting, text) for text in texts):
        return True
    return bool(
        gate.source and source_holds(worktree_top(what.folder) or what.folder, *gate.source)
    )


def source_holds(folder: Path, glob: str, pattern: str) -> bool:
    """Whether a file there that git does not ignore has a line with this extended pattern."""
    search = ("--no-literal-pathspecs", "grep", "--no-index", "--exclude-standard", "-qE")
    return git.ask(folder, *search, pattern, "--", glob) is not None


def _end_of_script(what: Invocation) -> Invocation | None:
    """The last command of a package's script, if it runs only after the others have passed."""
    if what.runner.operands != "script" or what.options or len(what.operands) != 1:
        return None
    if any(each.startswith(("--filter", "-F", "-w", "--workspace")) for each in what.narrowing):
        return None
    try:
        scripts = json.loads(files.read_text(what.folder / "package.json"))["scripts"]
        script = scripts.get(f"post{what.operands[0]}") or scripts[what.operands[0]]
        line, found = parse(script), lines.parts(script, what.folder)
    except (LddError, ValueError, LookupError, TypeError, AttributeError):
        return None
    gated = all(each.command.index in line.passed_if_zero for each in found)
    distinct = len({each.what.runner.name for each in found}) == len(found)
    return found[-1].what if found and gated and distinct else None


def _view(line: Line, command: Command, output: str, *, cut: bool) -> _View:
    view = _View(has_start=not cut, has_end=not cut)
    filters = lines.pipe_after(line, command)
    for sign, target in command.redirections:
        if sign in ("2>", "2>>"):
            view = view._replace(has_start=False, has_end=False)
        elif sign in (">", ">>", "1>", "1>>", "&>", "&>>"):
            readers = [c for c in line.commands[command.index + 1 :] if target in c.words[1:]]
            # A file that is added to holds older runs too.
            if not readers or sign.endswith(">>") or readers[0].program not in _FILE_READERS:
                return _View(seen=False)
            filters = [readers[0], *lines.pipe_after(line, readers[0])]
    # A client may have trimmed blank lines from both ends.
    length = output.count("\n") + 3
    for each in filters:
        options = " ".join(each.words[1:])
        count = re.search(r"(?:^| )(?:-n ?|--lines[= ]|-)(\d{1,9})(?: |$)", options)
        may_cut = "-c" in options or "+" in options or length >= (int(count[1]) if count else 10)
        if each.writes or any(
            target == "/dev/null" and sign[0] != "2" for sign, target in each.redirections
        ):
            return _View(seen=False)
        if each.program == "tail":
            one_line = view.one_line or "-c" in options or bool(count and int(count[1]) < 2)
            view = view._replace(has_start=view.has_start and not may_cut, one_line=one_line)
        elif each.program == "head":
            view = view._replace(has_end=view.has_end and not may_cut)
        elif each.program in ("grep", "egrep", "rg"):
            if re.search(r"(?:^| )-[a-zA-Z]*[oclqm]", options):
                return _View(seen=False)
            view = view._replace(greps=(*view.greps, each))
        elif each.program not in ("cat", "tee") and not re.fullmatch(r"-c ?1?-\d{3,}", options):
            view = view._replace(has_start=False, has_end=False)
    return view


def _keeps(grep: Command, line: str) -> bool:
    """Whether a line would pass through a grep. False where its pattern cannot be read."""
    words = re.sub(r"\0-[ABC]\0\d+", "", "\0".join(grep.words)).split("\0")[1:]
    flags = "".join(word for word in words if re.fullmatch(r"-[a-zA-Z]+", word))
    patterns = [word for word in words if not re.fullmatch(r"-[a-zA-Z]+\d*|--[\w=-]*", word)]
    if "e" not in flags:
        patterns = patterns[:1]
    if "F" in flags:
        patterns = list(map(re.escape, patterns))
    elif grep.program == "grep" and not set(flags) & set("EP"):
        # In a basic pattern these signs are special only after a backslash.
        patterns = [
            re.sub(r"\\?[|(){}+?]", lambda sign: sign[0][1:] or f"\\{sign[0]}", each)
            for each in patterns
        ]
    if not patterns or set(flags) & set("wxf") or any("[:" in each for each in patterns):
        return False
    try:
        found = re.search("|".join(patterns), line, re.IGNORECASE if "i" in flags else 0)
    except re.error:
        return False
    return bool(found) != ("v" in flags)
