"""The commits and pushes in a shell line, and the change that each would hold."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from ldd_mcp import git, shell
from ldd_mcp.diff import changes
from ldd_mcp.diff.change import Change, new_file
from ldd_mcp.diff.trees import SUBMODULE, Trees
from ldd_mcp.project import Project, holds_unrelated_projects, worktree_top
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
_ONLY_LOOKS = {"--dry-run", "--help", "-h"}
_BASES = ("origin/HEAD", "upstream/HEAD", "origin/main", "origin/master", "main", "master")
_FILE_NAME = r"[\w./-]+\.\w+"
_INTERPRETERS = r"python[\d.]*|node|tsx|ruby|perl|php|(?:ba|z)?sh"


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

    def is_in_its_repository(self, command: shell.Command) -> bool:
        return worktree_top(self.folder_of(command)) == self.top

    def root_in(self, project: Project) -> Path | None:
        """The project's folder, if this is its repository, or one in it that it does not ignore."""
        top = self.top
        if worktree_top(top) != top:
            return None
        if own := [each.root for each in project.worktrees() if worktree_top(each.root) == top]:
            return own[0]
        outer = project.worktree_of(top)
        if not outer or holds_unrelated_projects(outer.root):
            return None
        return outer.root if _unignored(outer.root, [top]) else None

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
        found = _unignored(root, [folder / path for path in paths])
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


def _unignored(root: Path, paths: Iterable[Path]) -> list[str]:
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
        if (kind := _kind(each)) and not is_elsewhere:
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


def change_of(attempt: Attempt, root: Path, timeout: float) -> list[Change]:
    """Paths are from `root`, the project's folder. Raises GitError or OSError."""
    trees = Trees(attempt.top, timeout=timeout)
    if root.is_relative_to(attempt.top):
        return _change_in(attempt, root, trees)
    prefix, generated = _prefix(root, attempt.top), changes.generated_in(root)
    return [
        each._replace(
            path=prefix + each.path,
            moved_from=each.moved_from and prefix + each.moved_from,
            generated=generated,
        )
        for each in _change_in(attempt, attempt.top, trees)
    ]


def _prefix(root: Path, nested: Path) -> str:
    return f"{nested.relative_to(root).as_posix()}/"


def _change_in(attempt: Attempt, root: Path, trees: Trees) -> list[Change]:
    empty, head = git.empty_tree(root), git.head(root)
    given = arguments_of(attempt.command)
    if attempt.before == "commit":
        base = git.commit_id(root, "HEAD^") if given.has("--amend") else head
        new = _next_tree(attempt, trees, head)
    else:
        commits = "commit" in map(_kind, filter(attempt.is_in_its_repository, attempt.earlier))
        refs = given.operands[1:] if attempt.command.program == "git" else []
        pushed = git.commit_id(root, refs[0].lstrip("+").partition(":")[0]) if refs else None
        target = [given.options.get(name) for name in ("--base", "-B", "--target-branch")]
        base = _branch_base(root, pushed or "HEAD", *filter(None, target))
        if base == head and not git.ask(root, "rev-parse", "--verify", "-q", "@{upstream}"):
            # The first push of the main branch sends all of it.
            base = base if git.ask(root, "branch", "--remotes", "--contains", "HEAD") else None
        new = _next_tree(attempt, trees, head) if commits else pushed or head or empty

    def since(commit: str) -> Iterator[Change]:
        environment = trees.environment
        yield from changes.between(
            root, commit, new, environment=environment, timeout=trees.timeout
        )
        yield from _moved_submodules(root, commit, new, trees)

    found = list(since(base or empty))
    if attempt.before == "commit" and (theirs := git.commit_id(root, "MERGE_HEAD")):
        own = {change.path for change in since(theirs)}
        found = [change for change in found if change.path in own]
    return [*found, *_still_to_be_written(attempt, root)]


def _branch_base(root: Path, tip: str = "HEAD", *targets: str) -> str | None:
    """Where a branch left the one that it is for, or the repository's main branch."""
    for name in (*(f"origin/{each}" for each in targets), *targets, *_BASES, "@{upstream}"):
        if base := git.ask(root, "merge-base", "--end-of-options", name, tip):
            return base
    return None


def earlier_paths(root: Path) -> list[str]:
    """The files that the branch's commits have changed."""
    base = _branch_base(root)
    listing = ("diff-tree", "-r", "-z", "--name-only", "--relative")
    return git.names(root, *listing, base, "HEAD", "--") if base else []


def companion_paths(attempt: Attempt | None, root: Path) -> list[str]:
    """The files outside a change that can meet `also_change`."""
    found = earlier_paths(root)
    if attempt and not root.is_relative_to(attempt.top):
        prefix = _prefix(root, attempt.top)
        found += [prefix + path for path in earlier_paths(attempt.top)]
        # A nested repository's commit cannot hold the outer one's files, so they need only differ.
        if worktree_top(root):
            found += [each.path for each in changes.since(root, git.head(root))]
    return found


def _moved_submodules(root: Path, old: str, new: str, trees: Trees) -> list[Change]:
    """A patch passes over them."""
    if not (trees.top / ".gitmodules").exists():
        return []
    moved = (
        p
        for p, (_, entry) in trees.changes(old, new).items()
        if (entry or "").startswith(SUBMODULE)
    )
    paths = (trees.top / path for path in moved)
    return [Change(path.relative_to(root).as_posix()) for path in paths if root in path.parents]


def _next_tree(attempt: Attempt, trees: Trees, head: str | None) -> str:
    """The tree that the line would commit: its staging is played on a copy of the index."""
    with trees.index_copy() as environment:

        def run(folder: Path, *words: str) -> str:
            words = ("--no-literal-pathspecs", *words)
            done = git.run(folder, *words, timeout=trees.timeout, environment=environment)
            return done.decode().strip()

        for command in filter(attempt.is_in_its_repository, (*attempt.earlier, attempt.command)):
            for words in _staging(command, head):
                try:
                    run(attempt.folder_of(command), *words)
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
    if command.program != "git" or given.has(*_ONLY_LOOKS):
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


def _still_to_be_written(attempt: Attempt, root: Path) -> Iterator[Change]:
    """The files that the line writes and then stages, as far as its words show."""
    for command in attempt.earlier:
        folder = attempt.folder_of(command)
        text = command.stdin or " ".join(command.words[1:])
        if [command.program, *command.words[1:2]] == ["git", "mv"]:
            target = [folder / name for name in arguments_of(command).operands[-1:]]
            yield from (new_file(path, text) for path in _unignored(root, target))
            continue
        paths = attempt.written_by(command, root)
        if paths is None:
            paths = _unignored(root, _files_named(command, folder))
        later = attempt.line.commands[command.index + 1 : attempt.command.index + 1]
        for path in paths:
            if any(_stages(each, attempt.folder_of(each), root / path) for each in later):
                yield new_file(path, text)


def _files_named(command: shell.Command, folder: Path) -> list[Path]:
    """A guess at what an unknown program writes. A script that it runs is not among them."""
    words = command.words[2 if re.fullmatch(_INTERPRETERS, command.program) else 1 :]
    names = re.findall(_FILE_NAME, " ".join([*words, command.stdin]))
    named = [folder / name for name in names if os.path.isfile(folder / name)]  # noqa: PTH113
    return [*named, *(folder / name for name in command.writes)]


def _stages(command: shell.Command, folder: Path, file: Path) -> bool:
    for action, mode, *rest in _staging(command, None):
        if action == "add" and (mode == "--all" or file.exists()):
            named = Path(os.path.normpath(folder / rest[-1]))
            if rest[-1] == ":/" or file.is_relative_to(named) or fnmatch(str(file), str(named)):
                return True
    return False
