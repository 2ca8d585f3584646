"""The change that a commit or push would hold, with what its own line writes and stages."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

from ldd_mcp import git, shell
from ldd_mcp.diff import changes
from ldd_mcp.diff.change import Change, new_file
from ldd_mcp.diff.trees import SUBMODULE, Trees
from ldd_mcp.requirements.attempts import (
    ONLY_LOOKS,
    Attempt,
    arguments_of,
    branch_base,
    kind_of,
    unignored,
)

_FILE_NAME = r"[\w./-]+\.\w+"
_INTERPRETERS = r"python[\d.]*|node|tsx|ruby|perl|php|(?:ba|z)?sh"


def change_of(attempt: Attempt, root: Path, timeout: float) -> list[Change]:
    """Paths are from `root`, the project's folder. Raises GitError or OSError."""
    trees = Trees(attempt.top, timeout=timeout)
    if root.is_relative_to(attempt.top):
        return _change_in(attempt, root, trees)
    prefix, generated = attempt.prefix_from(root), changes.generated_in(root)
    return [
        each._replace(
            path=prefix + each.path,
            moved_from=each.moved_from and prefix + each.moved_from,
            generated=generated,
        )
        for each in _change_in(attempt, attempt.top, trees)
    ]


def _change_in(attempt: Attempt, root: Path, trees: Trees) -> list[Change]:
    head = git.head(root)
    given = arguments_of(attempt.command)
    if attempt.before == "commit":
        base = git.commit_id(root, "HEAD^") if given.has("--amend") else head
        new = _next_tree(attempt, trees, head)
    else:
        commits = "commit" in map(kind_of, filter(attempt.is_in_its_repository, attempt.earlier))
        refs = given.operands[1:] if attempt.command.program == "git" else []
        pushed = git.commit_id(root, refs[0].lstrip("+").partition(":")[0]) if refs else None
        target = [given.options.get(name) for name in ("--base", "-B", "--target-branch")]
        base = branch_base(root, pushed or "HEAD", *filter(None, target))
        if base == head and not git.ask(root, "rev-parse", "--verify", "-q", "@{upstream}"):
            # The first push of the main branch sends all of it.
            base = base if git.ask(root, "branch", "--remotes", "--contains", "HEAD") else None
        new = (
            _next_tree(attempt, trees, head) if commits else pushed or head or git.empty_tree(root)
        )

    def since(commit: str) -> Iterator[Change]:
        environment = trees.environment
        yield from changes.between(
            root, commit, new, environment=environment, timeout=trees.timeout
        )
        yield from _moved_submodules(root, commit, new, trees)

    found = list(since(base or git.empty_tree(root)))
    if attempt.before == "commit" and (theirs := git.commit_id(root, "MERGE_HEAD")):
        own = {change.path for change in since(theirs)}
        found = [change for change in found if change.path in own]
    return [*found, *_still_to_be_written(attempt, root)]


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
    if command.program != "git" or given.has(*ONLY_LOOKS):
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
            yield from (new_file(path, text) for path in unignored(root, target))
            continue
        paths = attempt.written_by(command, root)
        if paths is None:
            paths = unignored(root, _files_named(command, folder))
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
