"""Programs that start other commands, and which of their words are those commands."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile

#: Stands for the top of the work tree, in a command's folder.
TOP_LEVEL = "$(git rev-parse --show-toplevel)"
#: Stands for each submodule in turn, under git's own name for it.
EACH_SUBMODULE = "$sm_path"
_EACH_FOUND = "$found"

SHELLS = ("sh", "bash", "zsh", "dash", "ksh")
#: Programs that run the rest of their words, with their options that take a value.
_WRAPPERS = {
    "builtin": "",
    "caffeinate": "-t -w",
    "command": "",
    "doas": "-u -C",
    "env": "-u --unset -C --chdir",
    "exec": "-a",
    "flock": "-w --timeout -E",
    "gtimeout": "-k --kill-after -s --signal",
    "ionice": "-c -n",
    "nice": "-n --adjustment",
    "nohup": "",
    "stdbuf": "-i -o -e",
    "sudo": "-u --user -g --group -h -p -C -D --chdir -R -T -U",
    "time": "-f --format -o --output",
    "timeout": "-k --kill-after -s --signal",
    "xargs": "-a -d -E -I -L -n -P -s --max-args --max-procs",
}
#: Of those, these take one word before the command.
_WITH_OPERAND = ("flock", "gtimeout", "timeout")
#: Programs that give the rest of their words to a shell, again and again.
_REPEATERS = {
    "parallel": "-j --jobs -P -a -d -I -L -n -N -S --colsep --delay --halt --joblog --timeout",
    "watch": "-n --interval",
}
#: Programs that run a command for what they find, with the options that it follows.
_FINDERS = {
    "find": "-exec -execdir -ok -okdir",
    "fd": "-x --exec -X --exec-batch",
    "fdfind": "-x --exec -X --exec-batch",
}
_GIT_VALUES = "-C -c --git-dir --work-tree --namespace --config-env"
#: Git passes over an alias that has the name of one of its own commands.
_NO_ALIAS = "add commit push rm mv reset restore checkout switch status diff log show branch stash"


def program_of(words: Sequence[str]) -> str:
    return words[0].rpartition("/")[2].removesuffix(".exe") if words else ""


def wrapper_in(words: Sequence[str]) -> tuple[int, list[str]]:
    """How many words a wrapper at the start takes, if any, and the folders that it moves to."""
    name = program_of(words)
    if name not in _WRAPPERS or (name == "command" and words[1:2] in (["-v"], ["-V"])):
        return 0, []
    end = _after_options(words, _WRAPPERS[name]) + (name in _WITH_OPERAND)
    if end >= len(words):
        return 0, []
    return end, values_of(words[:end], "--chdir", "-C" if name == "env" else "-D")


def git_options_in(words: Sequence[str]) -> Sequence[str]:
    """Those between `git` and its subcommand."""
    end = _after_options(words, _GIT_VALUES)
    return words[1:end] if program_of(words) == "git" and end < len(words) else []


def aliases_set_by(words: Sequence[str], git_options: Sequence[str]) -> dict[str, str]:
    """With `git -c` or `git config`. `words` are without git's own options."""
    settings = [value.partition("=")[::2] for value in values_of(git_options, "-c")]
    if words[1:2] == ["config"] and words[3:]:
        settings.append((words[-2], words[-1]))
    named = ((name.lower().partition("."), value) for name, value in settings)
    return {name: value for (section, _, name), value in named if section == "alias"}


def may_be_alias(words: Sequence[str]) -> bool:
    return program_of(words) == "git" and bool(words[1:]) and words[1] not in _NO_ALIAS.split()


def alias_script(words: Sequence[str], aliases: Mapping[str, str]) -> tuple[str, str] | None:
    """What a git alias runs, and in which folder."""
    name = "".join(words[1:2]).lower()
    if name not in aliases or not may_be_alias(words):
        return None
    if aliases[name].startswith("!"):
        return f"{aliases[name][1:]} {shlex.join(words[2:])}", TOP_LEVEL
    # Git refuses one with an open quote.
    with suppress(ValueError):
        return shlex.join(["git", *shlex.split(aliases[name]), *words[2:]]), "."
    return None


def shell_script(words: Sequence[str], stdin: str) -> tuple[str, Sequence[str]]:
    """What `sh -c` or `sh <<END` runs, and the shell's options."""
    end = 1
    while end < len(words) and words[end].startswith(("-", "+")):
        end += 2 if re.fullmatch(r"[-+][a-z]*o", words[end], re.IGNORECASE) else 1
    if any(re.fullmatch(r"-[a-z]*c[a-z]*", word) for word in words[1:end]):
        return "".join(words[end : end + 1]), words[1:end]
    return "" if words[end:] else stdin, words[1:end]


def repeated_by(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each script that a command runs any number of times, as `find -exec` does, and where."""
    name = program_of(words)
    if name in _FINDERS:
        rest = iter(words)
        for option in (word for word in rest if word in _FINDERS[name].split()):
            inner: list[str] = []
            while (word := next(rest, ";")) != ";" and [*inner[-1:], word] != ["{}", "+"]:
                inner.append(word)
            yield shlex.join(inner), _EACH_FOUND if option.endswith("dir") else "."
    elif name in _REPEATERS:
        rest_of = words[_after_options(words, _REPEATERS[name]) :]
        inner = list(takewhile(lambda word: not word.startswith(":::"), rest_of))
        # With no command, its inputs are the commands.
        yield from ((script, ".") for script in ([" ".join(inner)] if inner else rest_of[1:]))
    elif name == "git" and words[1:2] == ["submodule"] and "foreach" in words:
        rest_of = words[words.index("foreach") :]
        inner = list(rest_of[_after_options(rest_of, "") :])
        yield shlex.join(inner) if inner[1:] else "".join(inner), EACH_SUBMODULE
    elif name == "git" and words[1:2] == ["rebase"]:
        yield from ((script, TOP_LEVEL) for script in values_of(words, "-x", "--exec"))
    elif name == "git" and words[1:3] == ["bisect", "run"]:
        yield shlex.join(words[3:]), TOP_LEVEL


def values_of(options: Sequence[str], *names: str) -> list[str]:
    pairs = zip((each.partition("=") for each in options), [*options[1:], ""], strict=False)
    return [value or following for (name, _, value), following in pairs if name in names]


def _after_options(words: Sequence[str], with_value: str) -> int:
    index = 1
    while index < len(words) and words[index].startswith("-"):
        index += 2 if words[index] in with_value.split() else 1
    return index
