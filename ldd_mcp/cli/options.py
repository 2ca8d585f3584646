"""Options that several commands share, and the one way they print."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any

import click

from ldd_mcp.config import Endpoint, load_settings
from ldd_mcp.errors import LddError
from ldd_mcp.project import Project, find_project, from_environment
from ldd_mcp.store.copies import loss_notice
from ldd_mcp.text import printable

Command = Callable[..., Any]

project_option = click.option(
    "--project",
    metavar="DIR",
    help="The project. Default: LDD_PROJECT, else the nearest folder upward with .ldd or .git.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def output_argument(*, dir_okay: bool = False) -> Callable[[Command], Command]:
    """The optional FILE that a command writes."""

    def read(_: object, __: object, name: str | None) -> Path | None:
        # As a `Path`, either would become the name of a new file.
        if name == "-" or (name and name.endswith(("/", os.sep)) and not Path(name).is_dir()):
            kinds = "a file, or a folder that exists" if dir_okay else "a file"
            raise click.BadParameter(f"name {kinds}, and not {name!r}.")
        return Path(name) if name else None

    return click.argument("file", required=False, type=click.Path(dir_okay=dir_okay), callback=read)


def _read_checks(_: object, __: object, pairs: tuple[str, ...]) -> dict[str, str]:
    checks = {}
    for pair in pairs:
        name, _, command = (part.strip() for part in pair.partition("="))
        if not name or not command or name in checks:
            raise click.BadParameter(
                f"{pair!r} must be NAME=COMMAND with a name of its own, as in tests='pytest -q'."
            )
        checks[name] = command
    return checks


check_option = click.option(
    "--check",
    "checks",
    multiple=True,
    metavar="NAME=COMMAND",
    callback=_read_checks,
    help="A shell command that an agent may run by name to verify a chain. Repeatable.",
)


def with_workspace(command: Command) -> Command:
    """Add `--project`, and pass an open `workspace`, with the checks of `check_option`."""

    @project_option
    @wraps(command)
    def run(project: str | None, checks: dict[str, str] | None = None, **options: Any) -> Any:
        # Imported late: it loads the store, which some commands never open.
        from ldd_mcp.workspace import Workspace

        with Workspace(find_project(project), checks=checks) as workspace:
            warn_about(workspace.project)
            return command(workspace=workspace, **options)

    return run


def _endpoint(model: str | None, base_url: str | None, api_key: str | None) -> Endpoint | None:
    """The model that flags or the environment name. A key alone names none."""
    model = model or from_environment("LDD_MODEL")
    if not model:
        return None
    return Endpoint(
        model,
        base_url or from_environment("OPENAI_BASE_URL"),
        api_key or from_environment("OPENAI_API_KEY"),
    )


def with_endpoint(command: Command) -> Command:
    """Add the model's flags, and pass `endpoint`: None unless a model is named."""

    @click.option("--model", metavar="NAME", help="The model. Default: LDD_MODEL.")
    @click.option("--base-url", metavar="URL", help="Its API. Default: OPENAI_BASE_URL.")
    @click.option(
        "--api-key",
        metavar="KEY",
        help="Its key. Prefer OPENAI_API_KEY: other users can see a process's flags.",
    )
    @wraps(command)
    def run(model: str | None, base_url: str | None, api_key: str | None, **options: Any) -> Any:
        return command(endpoint=_endpoint(model, base_url, api_key), **options)

    return run


def say(text: str = "", *, err: bool = False) -> None:
    """Print text without its escape sequences and control characters."""
    click.echo(printable(text), err=err)


def warn_about(project: Project) -> None:
    """Name unknown settings and a lost store, on standard error."""
    warnings = [loss_notice(project)]
    # A command that needs the settings reports a bad file itself.
    with suppress(LddError):
        warnings.append(load_settings(project.config_path).warning)
    for warning in filter(None, warnings):
        say(f"Warning: {warning}", err=True)


def say_json(value: Any) -> None:
    # ASCII escapes keep the data whole where `printable` would drop characters.
    text = json.dumps(value, indent=2, ensure_ascii=False)
    click.echo(text if printable(text) == text else json.dumps(value, indent=2))
