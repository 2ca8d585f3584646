"""The list of clients. A new one needs its own module here, and its name in `NAMES`."""

from importlib import import_module

from ldd_mcp.clients.client import Client
from ldd_mcp.clients.fields import Json

NAMES = ("claude", "codex", "gemini", "copilot", "cursor", "vscode", "opencode")
#: Whose hook it is when the command line names no client.
DEFAULT = "claude"
#: These also run hooks that were written for the default client.
_BORROWERS = ("codex", "cursor", "copilot")


def load(name: str) -> Client:
    """The record of one of `NAMES`. Raises KeyError for any other name."""
    if name not in NAMES:
        raise KeyError(name)
    client: Client = import_module(f"ldd_mcp.clients.{name}").CLIENT
    return client


def all_clients() -> list[Client]:
    return [load(name) for name in NAMES]


def sender(name: str, payload: Json) -> Client:
    """The client that sent `payload` to a hook whose command line says `name`."""
    named = load(name)
    if name != DEFAULT or named.recognizes(payload):
        return named
    return next((other for other in map(load, _BORROWERS) if other.recognizes(payload)), named)
