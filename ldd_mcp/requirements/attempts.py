"""The commits and pushes in a shell line, and the change that each would hold."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ldd_mcp import git, shell
from ldd_mcp.diff import changes
from ldd_mcp.diff.change import Change, new_file
from ldd_mcp.diff.trees import Trees
from ldd_mcp.project import git_folder_of
from ldd_mcp.runs.lines import may_write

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
_ONLY_LOOKS = {"--dry-run", "--help", "-h"}
_BASES = ("origin/HEAD", "upstream/HEAD", "origin/main", "origin/master", "main", "master")
_FILE_NAME = r"[\w./-]+\.\w+"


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


def attempts_in(line: shell.Line, start: Path) -> list[Attempt]:
    return [Attempt(kind, each, line, start) for each in line.commands if (kind := _kind(each))]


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


def _kind(command: shell.Command) -> str | None:
    words, given = [command.program, *command.words[1:3]], arguments_of(command)
    if given.has(*_ONLY_LOOKS):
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


def change_of(attempt: Attempt, root: Path, trees: Trees) -> list[Change]:
    """Paths are from `root`, the project's folder in the work tree. Raises GitError or OSError."""
    empty, head = git.empty_tree(root), git.head(root)
    given = arguments_of(attempt.command)
    if attempt.before == "commit":
        base = git.commit_id(root, "HEAD^") if given.has("--amend") else head
        new = _next_tree(attempt, trees, head)
    else:
        commits = [each for each in attempt.earlier if _kind(each) == "commit"]
        refs = given.operands[1:] if attempt.command.program == "git" else []
        pushed = git.commit_id(root, refs[0].lstrip("+").partition(":")[0]) if refs else None
        target = [given.options.get(name) for name in ("--base", "-B", "--target-branch")]
        base = branch_base(root, pushed or "HEAD", *filter(None, target))
        if base == head and not git.ask(root, "rev-parse", "--verify", "-q", "@{upstream}"):
            # The first push of the main branch sends all of it.
            base = base if git.ask(root, "branch", "--remotes", "--contains", "HEAD") else None
        new = _next_tree(attempt, trees, head) if commits else pushed or head or empty

    def since(commit: str) -> Iterator[Change]:
        environment = trees.environment
        return changes.between(root, commit, new, environment=environment, timeout=trees.timeout)

    found = list(since(base or empty))
    if attempt.before == "commit" and (theirs := git.commit_id(root, "MERGE_HEAD")):
        own = {change.path for change in since(theirs)}
        found = [change for change in found if change.path in own]
    return found + _still_to_be_written(attempt, root)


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


def _next_tree(attempt: Attempt, trees: Trees, head: str | None) -> str:
    """The tree that the line would commit: its staging is played on a copy of the index."""
    with tempfile.TemporaryDirectory() as scratch:
        index = Path(scratch, "index")
        with suppress(FileNotFoundError):
            shutil.copy2((git_folder_of(trees.top) or trees.top) / "index", index)
        environment = trees.environment | {"GIT_INDEX_FILE": str(index)}

        def run(folder: Path, *words: str) -> str:
            options = ("--no-literal-pathspecs", "-c", "core.splitIndex=false")
            done = git.run(folder, *options, *words, timeout=trees.timeout, environment=environment)
            return done.decode().strip()

        for command in (*attempt.earlier, attempt.command):
            folder = attempt.folder_of(command)
            if command.program == "git" and folder.is_relative_to(trees.top):
                for words in _staging(command, head):
                    try:
                        run(folder, *words)
                    except git.GitTimeout:
                        raise
                    except git.GitError:
                        # It may name a file that the line has yet to make.
                        continue
        if run(trees.top, "ls-files", "--unmerged"):
            run(trees.top, "add", "--update")
        return run(trees.top, "write-tree", "--missing-ok")


def _staging(command: shell.Command, head: str | None) -> list[Sequence[str]]:
    """Our own git commands that do to the index what this one does, and touch no file."""
    action, given = "".join(command.words[1:2]), arguments_of(command)
    paths = given.operands
    unknown = command.in_loop or any(re.search("[$`{]", path) for path in paths)
    if unknown or given.has("--pathspec-from-file", "-p", "--patch", "--interactive"):
        paths = [":/"]
    if given.has(*_ONLY_LOOKS):
        return []
    if action in ("add", "stage") and not given.has("-n"):
        mode = "--update" if given.has("-u", "--update") else "--all"
        force = ["--force"] if given.has("-f", "--force") and paths == given.operands else []
        everything = [":/"] if given.has("-A", "--all", "-u", "--update") else []
        return [("add", mode, *force, "--", path) for path in paths or everything]
    if action in ("rm", "mv") and not unknown:
        gone = paths if action == "rm" else paths[:-1]
        return [("rm", "-rqf", "--cached", "--", path) for path in gone]
    if action == "reset" and not given.has("--soft"):
        paths = [path for path in paths if path != "HEAD"]
        return [("restore", "--staged", "--", path) for path in paths] or [
            ("read-tree", head or "--empty")
        ]
    if action == "restore" and given.has("--staged", "-S"):
        return [("restore", "--staged", "--", path) for path in paths]
    if action == "commit" and given.has("-a", "--all"):
        return [("add", "--update", "--", ":/")]
    if action == "commit" and paths:
        unstage_others = ("restore", "--staged", "--", ":/", *(f":!{path}" for path in paths))
        first = [] if given.has("-i", "--include") or paths == [":/"] else [unstage_others]
        return [*first, *(("add", "--update", "--", path) for path in paths)]
    return []


def _still_to_be_written(attempt: Attempt, root: Path) -> list[Change]:
    """The files that the line writes and then stages, as far as its words show."""
    commands = (*attempt.earlier, attempt.command)
    staged_at = [each.index for each in commands if each.program == "git" and _staging(each, None)]
    found = []
    for command in attempt.earlier[: max(staged_at, default=-1) + 1]:
        folder, names = attempt.folder_of(command), list(command.writes)
        if command.program == "git":
            names += arguments_of(command).operands[-1:] if command.words[1:2] == ["mv"] else []
        elif may_write(command):
            words = re.findall(_FILE_NAME, " ".join([*command.words[1:], command.stdin]))
            names += [word for word in words if os.path.isfile(folder / word)]  # noqa: PTH113
        text = command.stdin or " ".join(command.words[1:])
        for path in (Path(os.path.normpath(folder / name)) for name in dict.fromkeys(names)):
            if path.is_relative_to(root):
                found.append(new_file(path.relative_to(root).as_posix(), text))
    return found
