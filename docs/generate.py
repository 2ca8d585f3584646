"""Writes the reference pages from the real definitions: python docs/generate.py"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from ldd_mcp.cli.root import root
from ldd_mcp.config import SETTINGS
from ldd_mcp.server.tools import TOOLS

DOCS = Path(__file__).parent
MARK = "<!-- Below this line, the page is written by docs/generate.py. -->"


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
    for context in contexts():
        yield f"## {context.command_path}\n\n```text\n{context.get_help()}\n```\n"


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
        written[path] = f"{opening}{MARK}\n\n" + "\n".join(part()).rstrip() + "\n"
    return written


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, encoding="utf-8")
