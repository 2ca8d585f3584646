"""The start hook: the brief, and where work stands, for an agent that is new or was compacted."""

from ldd_mcp.hooks import chains, guard
from ldd_mcp.hooks.call import HookCall
from ldd_mcp.hooks.conversation import TURN_CHARACTERS
from ldd_mcp.hooks.work import Work
from ldd_mcp.lessons.brief import compose, lessons_in_blocks
from ldd_mcp.lessons.unchecked import skipped
from ldd_mcp.store.copies import loss_notice


def answer(call: HookCall) -> None:
    with call.conversation.update() as state:
        if call.hook.resumed:
            state.end_turn()
        else:
            state.forget(call.audience)
    open_chains = ""
    with call.contained():
        open_chains = chains.describe(call)
        call.count("chains", open_chains)
    call.say(open_chains)
    tell_brief(call)
    call.parts.reverse()
    # A store is worth restoring even if it held no lesson.
    if (loss := loss_notice(call.project)) and all(x.detail != loss for x in call.unchecked):
        call.unchecked.append(skipped(loss))
    call.after_reply.append(call.conversation.remove_old_ones)
    # A compaction comes in the middle of a turn, whose mark must stay.
    if not state.is_marked(call.project.root):
        guard.note_blocks(call)
        Work(call.conversation, call.project.root).mark()


def after_compaction(call: HookCall) -> None:
    """For a client that fires no `start` then."""
    with call.conversation.update() as state:
        if state.compaction == call.hook.compaction:
            return
        state.compaction = call.hook.compaction
        state.forget(call.audience)
    tell_brief(call, shares_reply=True)


def tell_brief(call: HookCall, *, shares_reply: bool = False) -> None:
    """The brief, less what the agent has already."""
    if not call.lessons:
        return
    client, root, lessons = call.hook.client, call.project.root, list(call.lessons.values())
    # Those that `brief --write` put, as they read now, in a file that the client loads.
    files = [root / name for name in client.instructions(root) if "*" not in name]
    in_files = lessons_in_blocks(files, lessons)
    unloaded = [each for each in lessons if each.id not in in_files and not call.client_has(each)]
    room = call.room - (TURN_CHARACTERS // 2 if shares_reply else 0)
    budget = min(call.settings.brief_characters, room)
    routes = {"by_topics": "prompt" in client.hooks, "by_triggers": "edit" in client.hooks}
    brief = compose(unloaded, budget, **routes)
    # Some clients count bytes.
    while brief.held and (size := client.size(brief.text)) > room:
        budget = len(brief.text) * room // size
        brief = compose(unloaded, budget, **routes)
    # A resumed conversation still has its earlier brief, and needs only what is new.
    if known := call.conversation.read().known(call.audience):
        brief = compose([each for each in brief.held if each.id not in known], budget, **routes)
    arrives = client.start_arrives or call.event != "start"
    held = [lesson.id for lesson in brief.held if arrives]
    with call.conversation.update() as state:
        state.tell(call.audience, [*held, *in_files])
    call.count("brief", brief.text, held)
    call.say(brief.text)
