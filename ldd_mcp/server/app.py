"""The MCP server: tools, and the skills as resources and prompts."""

import logging
from dataclasses import replace
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from ldd_mcp import __version__, guides
from ldd_mcp.config import Endpoint
from ldd_mcp.errors import LddError, StoreError
from ldd_mcp.server.tool import Call
from ldd_mcp.server.tools import TOOLS, find_tool
from ldd_mcp.store.copies import loss_notice
from ldd_mcp.text import clean, clip, compact_json, one_line, quoted
from ldd_mcp.workspace import Workspace

Context = ServerRequestContext[Any, Any]

logger = logging.getLogger(__name__)
_SKILL_URI = "skill://"
_MAX_ERROR = 4000


def build_server(workspace: Workspace, endpoint: Endpoint | None = None) -> Server[Any]:
    # The low-level server, because the high-level one silently drops a misspelt argument.
    definitions = {
        name: types.Tool.model_validate(tool.definition(has_model=endpoint is not None))
        for name, tool in TOOLS.items()
    }

    anonymous = Call(workspace, "unknown", endpoint)
    warned = False

    def call_from(context: Context) -> Call:
        params = context.session.client_params
        client = one_line(clean(params.client_info.name), 100) if params else ""
        progress = context.session.report_progress
        return replace(anonymous, client=client or anonymous.client, progress=progress)

    def project_warnings() -> list[str]:
        """For the first result only, since every result takes up the agent's context."""
        return list(filter(None, (workspace.settings.warning, loss_notice(workspace.project))))

    async def list_tools(context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(definitions.values()))

    async def call_tool(
        context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        nonlocal warned
        try:
            tool = find_tool(params.name)
        except LddError as error:
            raise MCPError(types.INVALID_PARAMS, clean(str(error))) from error
        try:
            warnings = [] if warned else project_warnings()
            result = await tool.run(call_from(context), params.arguments or {}, warnings)
            warned = True
        except LddError as error:
            # A lost store may be why an id is unknown.
            lost = None if isinstance(error, StoreError) else loss_notice(workspace.project)
            return _refusal(f"{error} {lost}" if lost else str(error))
        except Exception as error:
            logger.exception("%s failed", params.name)
            return _refusal(
                f"ldd-mcp hit a fault of its own ({type(error).__name__}); its stderr has the "
                "details. Call cot_health to see what was stored before you try again."
            )
        return types.CallToolResult(
            content=[_text(compact_json(result))], structured_content=result
        )

    async def get_prompt(
        context: Context, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        arguments = params.arguments or {}
        if params.name == "health":
            try:
                health = await TOOLS["cot_health"].run(call_from(context), arguments)
            except LddError as error:
                raise MCPError(types.INVALID_PARAMS, clean(str(error))) from error
            text = f"Show me this health check of the project's reasoning:\n\n{health['summary']}"
        elif params.name in guides.skill_names():
            text = guides.body(guides.read(f"{params.name}/SKILL.md"))
            text += f"\nIts references are resources under {_SKILL_URI}{params.name}/.\n"
            if subject := arguments.get("subject"):
                text += f"\nApply this to: {clean(subject)}"
        else:
            raise MCPError(types.INVALID_PARAMS, f"No prompt is named {quoted(params.name, 60)}.")
        message = types.PromptMessage(role="user", content=_text(text))
        return types.GetPromptResult(messages=[message])

    return Server(
        "ldd",
        version=__version__,
        instructions=guides.instructions(),
        get_tool_input_schema=lambda name: (
            definitions[name].input_schema if name in definitions else None
        ),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=_list_resources,
        on_list_resource_templates=_list_resource_templates,
        on_read_resource=_read_resource,
        on_list_prompts=_list_prompts,
        on_get_prompt=get_prompt,
    )


async def serve_stdio(server: Server[Any]) -> None:
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def _text(text: str) -> types.TextContent:
    return types.TextContent(type="text", text=text)


def _refusal(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[_text(clip(clean(message), _MAX_ERROR))], is_error=True)


async def _list_resources(context: Context, params: object) -> types.ListResourcesResult:
    return types.ListResourcesResult(
        resources=[
            types.Resource(uri=_SKILL_URI + path, name=path, mime_type="text/markdown")
            for path in guides.skill_files()
        ]
    )


async def _list_resource_templates(
    context: Context, params: object
) -> types.ListResourceTemplatesResult:
    """There are none, but clients ask any server that has resources."""
    return types.ListResourceTemplatesResult(resource_templates=[])


async def _read_resource(
    context: Context, params: types.ReadResourceRequestParams
) -> types.ReadResourceResult:
    path = params.uri.removeprefix(_SKILL_URI)
    if path not in guides.skill_files():
        raise MCPError(types.INVALID_PARAMS, f"No resource is at {quoted(params.uri, 200)}.")
    contents = types.TextResourceContents(
        uri=params.uri, mime_type="text/markdown", text=guides.read(path)
    )
    return types.ReadResourceResult(contents=[contents])


async def _list_prompts(context: Context, params: object) -> types.ListPromptsResult:
    subject = types.PromptArgument(name="subject", description="What to apply the skill to")
    skills = [
        types.Prompt(name=name, description=guides.description(name), arguments=[subject])
        for name in guides.skill_names()
    ]
    health = types.Prompt(
        name="health",
        description="How well reasoning has held up in this project, and what is still open",
        arguments=[types.PromptArgument(name="task_type", description="Only this task type")],
    )
    return types.ListPromptsResult(prompts=[*skills, health])
