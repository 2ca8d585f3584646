"""Checks on the project's settings and store, and on the model. None of them writes."""

import os
import shlex
import shutil
import time
from importlib.util import find_spec
from pathlib import Path

from ldd_mcp import git
from ldd_mcp.config import Endpoint, Settings, load_settings
from ldd_mcp.doctor.diagnosis import Diagnosis
from ldd_mcp.errors import LddError
from ldd_mcp.hooks.run import switched_off
from ldd_mcp.model.chat import Model
from ldd_mcp.model.failures import BadReply
from ldd_mcp.project import Project, from_environment
from ldd_mcp.store import copies
from ldd_mcp.store.database import require_sqlite
from ldd_mcp.text import pluralize
from ldd_mcp.transfer.export import DEFAULT_NAME
from ldd_mcp.transfer.restore import contents

_MODEL_SECONDS, _LOCK_SECONDS = 30.0, 5.0
_EMBEDDING_LIBRARIES = ("numpy", "onnxruntime", "tokenizers")


def check_settings(project: Project) -> tuple[Settings, Diagnosis]:
    path = project.config_path
    try:
        settings = load_settings(path)
    except LddError as error:
        return Settings(), Diagnosis("fault", "Settings", str(error))
    text = settings.warning or (f"{path} is valid." if path.exists() else "The defaults apply.")
    if switched_off() or not settings.hooks:
        switch = "LDD_HOOKS" if switched_off() else "hooks = false"
        return settings, Diagnosis("note", "Settings", f"{text} The hooks are off, by {switch}.")
    return settings, Diagnosis("note" if settings.warning else "ok", "Settings", text)


def check_store(project: Project) -> Diagnosis:
    path = project.store_path
    try:
        require_sqlite()
        text = _examine(project) if path.exists() else None
        _require_writable(project)
    except LddError as error:
        return Diagnosis("fault", "Store", str(error))
    except OSError as error:
        return Diagnosis("fault", "Store", f"Cannot reach {path}: {error.strerror}. Correct that.")
    if lost := copies.loss_notice(project, always=True):
        return Diagnosis("note", "Store", f"{text}\n{lost}" if text else lost)
    return Diagnosis("ok", "Store", text or f"None yet. The first lesson or chain creates {path}.")


def check_git(project: Project) -> Diagnosis | None:
    """Git refuses, for one, a repository that another user owns. Its message has the repair."""
    try:
        if project.git_folder:
            git.run(project.root, "rev-parse", "--git-dir")
    except git.GitError as error:
        return Diagnosis("fault", "Git", f"Hooks and runs cannot see what changed. {error}")
    return None


def check_embedding() -> Diagnosis | None:
    """Looks for the libraries only, since loading the model may download it."""
    if not (name := from_environment("LDD_EMBEDDING_MODEL")):
        return None
    if missing := [library for library in _EMBEDDING_LIBRARIES if not find_spec(library)]:
        repair = "Install ldd-mcp again with its `semantic` extra, or unset LDD_EMBEDDING_MODEL"
        return Diagnosis("fault", "Embedding", f"{name} needs {', '.join(missing)}. {repair}.")
    return Diagnosis("ok", "Embedding", f"The libraries for {name} are installed.")


async def check_model(endpoint: Endpoint | None, settings: Settings) -> Diagnosis:
    if endpoint is None:
        unused = " OPENAI_API_KEY alone names none." if from_environment("OPENAI_API_KEY") else ""
        text = f"None is named, and only auto mode needs one (set LDD_MODEL).{unused}"
        return Diagnosis("ok", "Model", text)

    seconds = min(settings.model_timeout, _MODEL_SECONDS)
    try:
        async with Model(endpoint, timeout=seconds, budget=settings.token_budget) as model:
            await model.text([{"role": "user", "content": "Say OK."}], temperature=0, max_tokens=16)
    except BadReply as error:
        # A wordy model that runs into so small a limit has still answered.
        if not error.reply:
            return Diagnosis("fault", "Model", str(error))
    except LddError as error:
        return Diagnosis("fault", "Model", str(error))
    return Diagnosis("ok", "Model", f"{endpoint.model} answered a test request.")


def _examine(project: Project) -> str:
    held = contents(project.store_path, _LOCK_SECONDS)
    if held is None:
        raise _damaged(project)
    totals = ", ".join(pluralize(held[kind], kind) for kind in ("chain", "debate", "dialogue"))
    return f"{project.store_path} is sound: {totals}."


def _require_writable(project: Project) -> None:
    folder = project.folder
    if folder.exists() and not folder.is_dir():
        raise LddError(f"{folder} is a file, where the store's folder should be. Move it away.")
    needed = (
        [folder, *folder.glob(f"{project.store_path.name}*")]
        if folder.exists()
        else [folder.parent]
    )
    for path in needed:
        if not os.access(path, os.W_OK):
            raise LddError(f"{path} is read-only. Run `chmod u+w {_word(path)}`, or take it over.")
    if not shutil.disk_usage(needed[0]).free:
        raise LddError(f"The disk that holds {folder} is full. Free some space.")


def _damaged(project: Project) -> LddError:
    store, restore = project.store_path, copies.restore_command(project)
    backups = (project.folder / "backups").glob("*.db")
    backup = max(backups, key=lambda path: path.stat().st_mtime, default=None)
    exported = project.folder / DEFAULT_NAME
    ways = []
    if copies.all_copies(project):
        ways.append(f"Set it aside and restore its automatic copy: `{restore}`.")
    if backup:
        ways.append(f"Set it aside and restore the newest backup: `{restore} {_word(backup)}`.")
    if not ways:
        # A name that git already ignores, and that an earlier recovery has not taken.
        aside = _word(Path(f"{store}.damaged-{time.strftime('%Y%m%d-%H%M%S')}"))
        parts = (Path(f"{store}{suffix}") for suffix in ("", "-wal", "-shm"))
        files = " ".join(_word(part) for part in parts if part == store or part.exists())
        ways.append(f"Set it aside, and a new one begins: `mkdir {aside} && mv {files} {aside}`.")
    repair = "\nOr: ".join(ways)
    if exported.exists():
        repair += f"\nThen read the export back in: `ldd-mcp import {_word(exported)}`."
    return LddError(f"{store} is damaged. It is untouched. Close every client.\n{repair}")


def _word(path: Path) -> str:
    return shlex.quote(str(path))
