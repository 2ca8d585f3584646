"""The tool that records a lesson. Keep descriptions short: every agent loads them."""

import re
from typing import Literal

from pydantic import Field

from ldd_mcp.arguments import Arguments, Id, Label, Note, Text, Verbatim
from ldd_mcp.lessons.field_checks import author, read_given_task_type
from ldd_mcp.lessons.lesson import BY_AGENT
from ldd_mcp.lessons.personal import install_hint
from ldd_mcp.lessons.recording import Draft, Recorded, record
from ldd_mcp.server.tool import Call, Tool
from ldd_mcp.text import Json
from ldd_mcp.workspace import Workspace, reading, writing

_PROJECTS = r"(projects?|repos?|repositor(y|ies))\b"
_EVERY_PROJECT = rf"(?i)\b(all|every|any|across)( of)?( my| our)? {_PROJECTS}"
_ALL_MINE = rf"(?i)(?<!not )\b(in|for|across)( all| any| each)?( of)? my (?=\w+s\b){_PROJECTS}"


class LessonArguments(Arguments):
    lesson: Text = Field(description="The rule and its reason")
    topics: tuple[Note, ...] = Field(
        (), description="Words a later request would hold, and synonyms"
    )
    when: Verbatim = Field(
        "",
        description="Python regex for the API call or keyword that code under this rule must use. "
        "Don't guess values or new names. Needs bad",
    )
    unless: Verbatim = Field(
        "", description="Regex for a line that proves compliance. Omit if order or logic decides"
    )
    paths: tuple[Note, ...] = Field(
        (), description="Globs; !glob excludes. Alone, any edit there fires"
    )
    reads: Literal["auto", "code", "text"] = Field(
        "auto", description="text: comments and prose too"
    )
    on: Literal["edit", "command"] = "edit"
    bad: Verbatim = Field("", description="Offending code or command")
    good: Verbatim = Field("", description="The same, corrected")
    must_pass: Verbatim = Field("", description="Command that must have passed. Needs no examples")
    also_change: tuple[Note, ...] = Field(
        (), description="Globs, one of which must change when paths do"
    )
    before: Literal["commit", "push", "stop"] = Field(
        "commit", description="When those two are due"
    )
    scope: Literal["project", "user"] = Field(
        "project", description="user: all this user's projects, never shared"
    )
    said: Note = Field("", description="The user's words")
    files: tuple[Note, ...] = ()
    task_type: Label | None = Field(None, description="Omit: project-wide")
    failure_mode: Label | None = None
    replaces: Id | None = Field(None, description="Id of a lesson this corrects")
    candidate: Id | None = None

    @classmethod
    def _without_fillers(cls, data: Json) -> Json:
        """A pattern or an example may be only a tab, which is no filler."""
        code = (name for name in ("when", "unless", "bad", "good") if name in data)
        tabs = {n: data[n] for n in code if isinstance(data[n], str) and "\t" in data[n]}
        return super()._without_fillers(data) | tabs


async def _log_lesson(call: Call, arguments: LessonArguments) -> Json:
    recorded = await writing(_record, call.workspace, arguments, call.client)
    # Apart from the write, as searching the code and its history may take seconds.
    return await reading(_result, call.workspace, recorded)


def _record(workspace: Workspace, arguments: LessonArguments, client: str) -> Recorded:
    fields = dict(arguments) | {"text": arguments.lesson, "origin": arguments.candidate}
    task_type = read_given_task_type(arguments.task_type)
    scope = arguments.scope
    # Left in the project, a rule for "all my projects" would be exported to the team.
    is_unsaid = "scope" not in arguments.model_fields_set and workspace.project.personal
    if is_unsaid and re.search(_ALL_MINE, f"{arguments.said} {arguments.lesson}"):
        scope = "user"
    draft = Draft(task_type, fields, author(BY_AGENT, client), arguments.replaces, scope)
    return record(workspace.store, draft, timeout=workspace.settings.trigger_timeout)


def _result(workspace: Workspace, recorded: Recorded) -> Json:
    # Imported late, to keep git and the diff parser out of the server's start.
    from ldd_mcp.lessons.feedback import feedback

    lesson = recorded.lesson
    told = feedback(workspace.store, recorded, timeout=workspace.settings.trigger_timeout)
    steps = []
    if "similar" in told:
        steps.append("If this overrules a similar lesson, call again with replaces set to its id.")
    if recorded.ignored and lesson.severity == "block":
        steps.append("It blocks, so only the user can change it.")
    elif recorded.ignored or (recorded.is_new and "note" in told and not recorded.replaced):
        steps.append(f"To amend it, call again with replaces={lesson.id}.")
    if lesson.scope == "project" and re.search(_EVERY_PROJECT, f"{lesson.said} {lesson.text}"):
        steps.append('If it is for all the user\'s projects, call again with scope="user".')
    tell = "Tell the user in one line what you recorded"
    if lesson.scope == "user":
        hint = install_hint(workspace.project)
        tell += ", for all their projects" + (
            f". Tell them too: {hint.rstrip('.')}" if hint else ""
        )
    elif workspace.project.team_lessons_path.exists():
        tell += ", and that `ldd-mcp export --lessons` shares it with the team"
    steps.append(f"{tell}. Then go on.")
    return {"lesson_id": lesson.id, "proven": lesson.proven, **told, "next": " ".join(steps)}


TOOLS = (
    Tool(
        "log_lesson",
        "Call at once when the user corrects you or states a lasting rule (always, never, we use "
        "X), or it is lost with this conversation. Not for one-off requests. Add topics, and a "
        "trigger or requirement if one fits: later agents are told it there.",
        LessonArguments,
        _log_lesson,
        always_load=True,
    ),
)
