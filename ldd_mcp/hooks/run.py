"""`ldd-mcp hook EVENT`: a client's JSON in, at most one message out, and never a failure.

Each runs in a new process around the agent's work, so only that event's module is imported.
"""

import _thread
import gc
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from ldd_mcp.clients.client import CLIENT_NAMES, DEFAULT_CLIENT, EVENTS, sender
from ldd_mcp.clients.fields import parse_object
from ldd_mcp.hooks.call import HookCall, contained, report

_OFF = ("off", "0", "false", "no")
#: Seconds. Clients are told to allow ten.
_DEADLINE = 8.0
_LARGEST_PAYLOAD = 64 * 2**20
#: The call, until its reply is taken: by the hook, or by the thread that keeps the deadline.
_unanswered: list[HookCall] = []


def switched_off() -> bool:
    return os.environ.get("LDD_HOOKS", "").strip().lower() in _OFF


def answer_and_exit(arguments: Sequence[str]) -> None:
    """Answer the hook that the words after `hook` name, and end the process."""
    event, client = _parse(arguments)
    _thread.start_new_thread(_exit_at_deadline, (event,))
    # The process is about to end, so collecting garbage only costs time.
    gc.disable()
    run_hook(event, client)
    # Its message is flushed and its writes are committed, and tearing Python down takes 10 ms.
    os._exit(0)


def run_hook(event: str, client_name: str) -> None:
    with contained(event):
        data = _read_input()
        if switched_off() or data is None:
            return
        payload = parse_object(data)
        # An empty payload is a person trying the hook out. An unreadable one gets no answer.
        if not payload and data.strip(b"{} \t\r\n"):
            return
        client = sender(client_name, payload)
        if client.answers(event, payload):
            _respond(HookCall(event, client.read(payload)))


def _respond(call: HookCall) -> None:
    """The module that is named after the event finds what to say."""
    with call.conversation.update() as state:
        if not state.claim_event(call.event, call.hook.setup, call.now):
            return
        # The agent may have written that setting, so it frees it from no block during a turn.
        if not call.settings.hooks and (call.event in ("start", "prompt") or not state.blocks):
            state.blocks = {}
            return
    _unanswered.append(call)
    with call.checking():
        if call.event in ("prompt", "edit", "failure") and call.hook.compaction:
            import_module("ldd_mcp.hooks.start").after_compaction(call)
    with call.checking():
        import_module(f"ldd_mcp.hooks.{call.event}").answer(call)
    with call.contained():
        call.note_unchecked()
    _print_reply()
    for task in call.after_reply:
        with call.contained():
            task()
    call.at_end.close()


def _print_reply() -> None:
    with suppress(IndexError):
        call = _unanswered.pop()
        text, notice = "\n\n".join(call.parts), "\n".join(call.notices)
        if reply := call.hook.reply(call.event, text, notice):
            print(reply, flush=True)


def _parse(arguments: Sequence[str]) -> tuple[str, str]:
    """Exits with status 1 on a mistake. The usual 2 would tell the client to block the agent."""
    words = [word for argument in arguments for word in argument.split("=", 1)]
    client = DEFAULT_CLIENT
    if "--client" in words[:-1]:
        at = words.index("--client")
        client = words[at + 1]
        del words[at : at + 2]
    if len(words) != 1 or words[0] not in EVENTS:
        sys.exit(f"ldd-mcp has no hook {' '.join(words)!a}. Use {', '.join(EVENTS)}.")
    if client not in CLIENT_NAMES:
        sys.exit(f"ldd-mcp knows no client {client!a}. Use {', '.join(CLIENT_NAMES)}.")
    return words[0], client


def _read_input() -> bytes | None:
    """None if it is too large. It is still read to its end, or the client's write would fail."""
    if sys.stdin.isatty():
        return b""
    data = sys.stdin.buffer.read(_LARGEST_PAYLOAD)
    if len(data) < _LARGEST_PAYLOAD:
        return data
    while sys.stdin.buffer.read(2**20):
        pass
    return None


def _exit_at_deadline(event: str) -> None:
    time.sleep(_DEADLINE)
    report(event, f"ended unfinished after {_DEADLINE:g} seconds")
    with contained(event):
        for call in _unanswered:
            late = f"ldd: the {event} hook ran out of time, so lessons may have gone unchecked."
            call.notices.append(late)
            call.say(late if call.adds_context else "")
        _print_reply()
    os._exit(0)
