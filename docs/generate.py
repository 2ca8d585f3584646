"""Writes the reference pages from the real definitions: python docs/generate.py"""

import json
from collections import Counter
from collections.abc import Iterator
from inspect import cleandoc
from pathlib import Path
from typing import Any

import click

from ldd_mcp.cli.root import root
from ldd_mcp.config import SETTINGS
from ldd_mcp.server.tools import TOOLS

DOCS = Path(__file__).parent
MARK = "<!-- Below this line, the page is written by docs/generate.py. -->"
_SHARED_BY = 3


def tools() -> Iterator[str]:
    for tool in TOOLS.values():
        definition = tool.definition()
        effect = "Read-only." if tool.read_only else "Writes to the store."
        yield f"## {tool.name}\n\n{tool.description} {effect}\n"
        yield "| Argument | Type | Required | Notes |\n|---|---|---|---|"
        yield from _arguments(definition["inputSchema"], "")
        yield ""


def _arguments(schema: dict[str, Any], prefix: str) -> Iterator[str]:
    for name, field in schema["properties"].items():
        inner = field.get("items", field)
        kind = " or ".join(f"`{choice}`" for choice in inner.get("enum", [])) or inner["type"]
        kind = f"list of {kind}s" if "items" in field else kind
        required = "yes" if name in schema.get("required", []) else ""
        yield f"| `{prefix}{name}` | {kind} | {required} | {field.get('description', '')} |"
        if "properties" in inner:
            yield from _arguments(inner, f"{prefix}{name}{'[]' if 'items' in field else ''}.")


def commands() -> Iterator[str]:
    """Options that several commands share are described once, and only named under each."""
    uses = Counter(option for context in contexts() for option in _options(context))
    shared = [option for option, count in uses.items() if count >= _SHARED_BY]
    yield from ("## Shared options\n", *_table(shared))
    for context in contexts():
        if isinstance(context.command, click.Group) and not context.command.invoke_without_command:
            continue
        pieces = context.command.collect_usage_pieces(context)[1:]
        yield f"## {context.command_path}\n"
        yield f"`{' '.join([context.command_path, *pieces])}`\n" if pieces else ""
        yield cleandoc(context.command.help or "").replace("\b\n", "") + "\n"
        options = _options(context)
        yield from _table([option for option in options if option not in shared])
        if names := [f"`{flag.split()[0]}`" for flag, text in options if (flag, text) in shared]:
            yield f"Shared: {', '.join(names)}.\n"


def _options(context: click.Context) -> list[tuple[str, str]]:
    options = (param for param in context.command.params if isinstance(param, click.Option))
    return [record for option in options if (record := option.get_help_record(context))]


def _table(options: list[tuple[str, str]]) -> Iterator[str]:
    if options:
        yield "| Option | Meaning |\n|---|---|"
        for flag, text in options:
            yield "| `{}` | {} |".format(*(part.replace("|", "\\|") for part in (flag, text)))
        yield ""


def contexts(
    command: click.Command = root, name: str = "ldd-mcp", parent: click.Context | None = None
) -> Iterator[click.Context]:
    """One for the program, and one for each command under it."""
    context = click.Context(
        command, parent, name, terminal_width=96, max_content_width=96, **command.context_settings
    )
    yield context
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            if found := command.get_command(context, child):
                yield from contexts(found, child, context)


def settings() -> Iterator[str]:
    yield "| Setting | Default | Range | Meaning |\n|---|---|---|---|"
    for setting in SETTINGS.values():
        low, high = setting.low, setting.high
        span = "" if isinstance(setting.default, bool) else f"{low:,} to {high:,}"
        default, meaning = json.dumps(setting.default), setting.meaning
        yield f"| `{setting.name}` | `{default}` | {span} | {meaning} |"


def pages() -> dict[Path, str]:
    """Each page as it should be: its written opening, then the generated part."""
    written = {}
    for part in (tools, commands, settings):
        path = DOCS / f"{part.__name__}.md"
        opening = path.read_text(encoding="utf-8").partition(MARK)[0]
        body = "\n".join(part()).replace("\n\n\n", "\n\n").rstrip()
        written[path] = f"{opening}{MARK}\n\n{body}\n"
    return written


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, encoding="utf-8")
