"""The start hook: the brief, and where work stands, for an agent that is new or was compacted."""

from ldd_mcp.hooks import chains, faults
from ldd_mcp.hooks.call import HookCall
from ldd_mcp.hooks.work import Work
from ldd_mcp.lessons.brief import compose
from ldd_mcp.lessons.brief_block import lessons_in_blocks
from ldd_mcp.store.copies import loss_notice


def message(call: HookCall) -> str | None:
    if not call.hook.resumed:
        with call.conversation.update() as state:
            state.told.pop(call.audience, None)
    loss = open_chains = brief = ""
    with faults.contained(call.event):
        notice = loss_notice(call.project)
        loss = f"ldd: {notice}" if notice else ""
    with faults.contained(call.event):
        open_chains = chains.describe(call)
        call.count("chains", open_chains)
    with faults.contained(call.event):
        brief = tell_brief(call, call.hook.client.context_limit - len(loss + open_chains) - 4)

    work = Work(call.conversation, call.project.root)
    # A compaction comes in the middle of a turn, whose mark must stay.
    if call.hook.resumed or not work.is_marked:
        call.after_reply.append(work.mark)
    call.after_reply.append(call.conversation.remove_old_ones)
    return "\n\n".join(filter(None, (loss, brief, open_chains)))


def tell_brief(call: HookCall, room: int) -> str:
    """The brief, less what the agent has already."""
    if not call.lessons:
        return ""
    client, lessons = call.hook.client, list(call.lessons.values())
    # Those that `brief --write` put, as they read now, in a file that the client loads.
    files = [call.project.root / name for name in client.instruction_files if "*" not in name]
    in_files = lessons_in_blocks(files, lessons)
    unloaded = [each for each in lessons if each.id not in in_files and not call.client_has(each)]
    budget = min(call.settings.brief_characters, room)
    routes = {"by_topics": "prompt" in client.hooks, "by_triggers": "edit" in client.hooks}
    brief = compose(unloaded, budget, **routes)
    # A resumed conversation still has its earlier brief, and needs only what is new.
    if known := call.conversation.read().known(call.audience):
        brief = compose([each for each in brief.held if each.id not in known], budget, **routes)
    held = [lesson.id for lesson in brief.held]
    with call.conversation.update() as state:
        for lesson_id in (*held, *in_files):
            state.tell(call.audience, lesson_id)
    call.count("brief", brief.text, held)
    return brief.text
