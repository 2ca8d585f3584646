"""The commits and pushes in a shell line, and where each is made."""

import glob
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ldd_mcp import git, shell
from ldd_mcp.diff import changes
from ldd_mcp.project import Project, holds_unrelated_projects, is_worktree_top, worktree_top
from ldd_mcp.runs.lines import files_written
from ldd_mcp.shell.starters import EACH_SUBMODULE, may_be_alias

#: Options that take a value, by the command's second word.
_WITH_VALUE = {
    "commit": "-m -F -C -c -t --message --file --reuse-message --reedit-message --author --date "
    "--template --cleanup --fixup --squash --trailer --pathspec-from-file",
    "push": "-o --push-option --repo --receive-pack --exec",
    "add": "--chmod --pathspec-from-file",
    "restore": "-s --source",
    "pr": "-B --base -t --title -b --body -F --body-file -H --head -l --label -r --reviewer",
    "mr": "-b --target-branch -t --title -d --description -s --source-branch",
}
ONLY_LOOKS = {"--dry-run", "--help", "-h"}
_BASES = ("origin/HEAD", "upstream/HEAD", "origin/main", "origin/master", "main", "master")


class Arguments(NamedTuple):
    options: dict[str, str]
    operands: list[str]

    def has(self, *names: str) -> bool:
        return not self.options.keys().isdisjoint(names)


@dataclass(frozen=True)
class Attempt:
    before: str
    """`commit` or `push`."""
    command: shell.Command
    line: shell.Line
    start: Path
    """Where the line starts."""

    @property
    def earlier(self) -> list[shell.Command]:
        return self.line.commands[: self.command.index]

    def folder_of(self, command: shell.Command) -> Path:
        return (command.folder_from(self.start) or self.start).resolve()

    @property
    def top(self) -> Path:
        """That of the work tree in which it is made."""
        folder = self.folder_of(self.command)
        return worktree_top(folder) or folder

    def prefix_from(self, root: Path) -> str:
        """What its repository's paths lack, if that is nested in the project."""
        return f"{self.top.relative_to(root).as_posix()}/"

    def is_in_its_repository(self, command: shell.Command) -> bool:
        return worktree_top(self.folder_of(command)) == self.top

    def root_in(self, project: Project) -> Path | None:
        """The project's folder, if this is its repository, or one in it that it does not ignore."""
        top = self.top
        if not is_worktree_top(top):
            return None
        if own := [each.root for each in project.worktrees() if worktree_top(each.root) == top]:
            return own[0]
        outer = project.worktree_of(top)
        if not outer or holds_unrelated_projects(outer.root):
            return None
        return outer.root if unignored(outer.root, [top]) else None

    def written_by(self, command: shell.Command, root: Path) -> list[str] | None:
        """The project's files that a command writes or deletes. None unless the line shows them."""
        if self._stays_at_head(command):
            return []
        names, folder = files_written(command), command.folder_from(self.start)
        if names is None or folder is None or any(re.search("[$`{]", name) for name in names):
            return None
        paths = []
        for name in map(os.path.expanduser, names):
            missing = [] if command.program in ("rm", "sed") else [name]
            paths += glob.glob(name, root_dir=folder) or missing  # noqa: PTH207
        found = unignored(root, [folder / path for path in paths])
        return None if any((root / path).is_dir() for path in found) else found

    def _stays_at_head(self, command: shell.Command) -> bool:
        """Whether it only moves to another name for the commit that is checked out."""
        given = arguments_of(command)
        if not _switches(command) or not given.operands or "--" in command.words:
            return False
        makes = given.options.keys() & {"-b", "-c"}
        if given.options.keys() - makes - {"-q"} or len(given.operands) != 1 + len(makes):
            return False
        folder = self.folder_of(command)
        if commit := git.commit_id(folder, given.operands[-1]):
            return commit == git.head(folder)
        # As in `git switch -c topic || git switch topic`.
        earlier = map(arguments_of, filter(_switches, self.line.commands[: command.index]))
        return any(each.has("-b", "-c") and each.operands == given.operands for each in earlier)


def _switches(command: shell.Command) -> bool:
    return command.program == "git" and command.words[1:2] in (["checkout"], ["switch"])


def unignored(root: Path, paths: Iterable[Path]) -> list[str]:
    """From the root, those of them that a commit could hold."""
    inside = (path for each in paths if (path := each.resolve()).is_relative_to(root))
    names = [path.relative_to(root).as_posix() for path in inside]
    names = [name for name in dict.fromkeys(names) if ".git" not in name.split("/")]
    asking = ("--no-literal-pathspecs", "-c", "core.quotePath=false", "check-ignore", "--")
    ignored = (names and git.ask(root, *asking, *names)) or ""
    return [name for name in names if name not in ignored.split("\n")]


def attempts_in(text: str, start: Path) -> list[Attempt]:
    line = shell.parse(text)
    line = shell.parse(text, *_aliases(line, start))
    found, has_new_repository = [], False
    for each in line.commands:
        has_new_repository |= each.program == "git" and each.words[1:2] in (["init"], ["clone"])
        # As after `cd $(mktemp -d) && git init`.
        folder = each.folder_from(start)
        is_elsewhere = has_new_repository and not (folder and folder.is_dir())
        if (kind := kind_of(each)) and not is_elsewhere:
            lines = _in_each_submodule(line, each, start)
            found += [Attempt(kind, one.commands[each.index], one, start) for one in lines]
    return found


def _aliases(line: shell.Line, start: Path) -> list[tuple[str, str]]:
    """Those that git's settings hold, wherever the line may use one."""
    users = (each for each in line.commands if may_be_alias(each.words))
    listing = ("config", "-z", "--get-regexp", r"^alias\.")
    listed = (git.ask(each, *listing) for each in {c.folder_from(start) or start for c in users})
    rows = (row.partition("\n") for each in listed if each for row in each.split("\0"))
    return [(name.removeprefix("alias."), value) for name, _, value in rows if value]


def _in_each_submodule(line: shell.Line, command: shell.Command, start: Path) -> list[shell.Line]:
    """The line as it runs in each, if the command is under `git submodule foreach`."""
    if EACH_SUBMODULE not in command.folder:
        return [line]
    outer = replace(command, folder=command.folder.partition(EACH_SUBMODULE)[0])
    options = ["--recursive"] * any("--recursive" in each.words for each in line.commands)
    listing = ("submodule", "foreach", "--quiet", *options, 'echo "$displaypath"')
    return [
        line._replace(
            commands=[
                replace(c, folder=c.folder.replace(EACH_SUBMODULE, path)) for c in line.commands
            ]
        )
        for path in (git.ask(outer.folder_from(start) or start, *listing) or "").splitlines()
    ]


def arguments_of(command: shell.Command) -> Arguments:
    """What follows a subcommand. `-am text` gives `-a`, and `-m` with its value."""
    with_value = _WITH_VALUE.get("".join(command.words[1:2]), "").split()
    found, words = Arguments({}, []), iter(command.words[2:])
    for word in words:
        if word == "--":
            found.operands.extend(words)
        elif word.startswith("--"):
            name, sign, value = word.partition("=")
            found.options[name] = next(words, "") if name in with_value and not sign else value
        elif word.startswith("-"):
            for end, letter in enumerate(word[1:], 2):
                if f"-{letter}" in with_value:
                    found.options[f"-{letter}"] = word[end:] or next(words, "")
                    break
                found.options[f"-{letter}"] = ""
        else:
            found.operands.append(word)
    return found


def kind_of(command: shell.Command) -> str | None:
    words, given = [command.program, *command.words[1:3]], arguments_of(command)
    if given.has(*ONLY_LOOKS):
        return None
    if words in (["gh", "pr", "create"], ["glab", "mr", "create"]):
        return "push"
    if words[:2] == ["git", "commit"]:
        return None if given.has("--short", "--porcelain") else "commit"
    if words[:2] != ["git", "push"] or given.has("-n", "-d", "--delete"):
        return None
    refs = given.operands[1:]
    sends_no_branch = all(ref.startswith(":") for ref in refs) if refs else given.has("--tags")
    return None if sends_no_branch else "push"


def branch_base(root: Path, tip: str = "HEAD", *targets: str) -> str | None:
    """Where a branch left the one that it is for, or the repository's main branch."""
    for name in (*(f"origin/{each}" for each in targets), *targets, *_BASES, "@{upstream}"):
        if base := git.ask(root, "merge-base", "--end-of-options", name, tip):
            return base
    return None


def earlier_paths(root: Path) -> list[str]:
    """The files that the branch's commits have changed."""
    base = branch_base(root)
    listing = ("diff-tree", "-r", "-z", "--name-only", "--relative")
    return git.names(root, *listing, base, "HEAD", "--") if base else []


def companion_paths(attempt: Attempt | None, root: Path) -> list[str]:
    """The files outside a change that can meet `also_change`."""
    found = earlier_paths(root)
    if attempt and not root.is_relative_to(attempt.top):
        prefix = attempt.prefix_from(root)
        found += [prefix + path for path in earlier_paths(attempt.top)]
        # A nested repository's commit cannot hold the outer one's files, so they need only differ.
        if worktree_top(root):
            found += [each.path for each in changes.since(root, git.head(root))]
    return found
