"""Streamable HTTP, so that a team can share one memory."""

import hmac
import socket
from collections.abc import Sequence
from typing import Any

import uvicorn
from mcp.server.lowlevel import Server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ldd_mcp.config import is_loopback
from ldd_mcp.errors import LddError

PATH = "/mcp"

_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")
_EVERY_ADDRESS = ("", "0.0.0.0", "::")
_SHORTEST_TOKEN = 16


def require_token(host: str, also: Sequence[str], token: str | None) -> None:
    """Whoever can reach the port can read the store and run its checks."""
    # Another host name on a loopback port means a proxy or a tunnel, which is just as open.
    if token is None and not all(is_loopback(name) for name in (host, *also)):
        raise LddError(
            "Serving beyond loopback needs a bearer token. Set LDD_TOKEN to a long random text, "
            "such as the output of `openssl rand -hex 24`."
        )
    if token is not None and len(token) < _SHORTEST_TOKEN:
        raise LddError(f"The bearer token is too short. Use at least {_SHORTEST_TOKEN} characters.")


def host_names(host: str, also: Sequence[str]) -> list[str]:
    """What a request's Host and Origin may name."""
    own = socket.gethostname() if host in _EVERY_ADDRESS else host
    names = dict.fromkeys([own, *also, *_LOOPBACK_NAMES])
    return [f"[{name}]" if name.count(":") > 1 and name[0] != "[" else name for name in names]


def build_app(server: Server[Any], names: Sequence[str], token: str | None) -> ASGIApp:
    hosts = [pattern for name in names for pattern in (name, f"{name}:*")]
    app = server.streamable_http_app(
        streamable_http_path=PATH,
        json_response=True,
        json_cancel_on_disconnect=True,
        # Always passed: left to itself, the SDK checks these headers only on loopback.
        transport_security=TransportSecuritySettings(
            allowed_hosts=hosts,
            allowed_origins=[
                f"{scheme}://{host}" for host in hosts for scheme in ("http", "https")
            ],
        ),
    )
    return app if token is None else _require_bearer(app, token)


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise LddError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            "Choose another with --host or --port."
        ) from error
    # Accepted connections inherit this. Without it each reply can wait 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(app: ASGIApp, listener: socket.socket) -> None:
    config = uvicorn.Config(
        app, log_level="warning", ws="none", timeout_keep_alive=75, timeout_graceful_shutdown=5
    )
    uvicorn.Server(config).run(sockets=[listener])


def _require_bearer(app: ASGIApp, token: str) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or _has_token(scope, token):
            await app(scope, receive, send)
            return
        refusal = PlainTextResponse(
            "Send this server's LDD_TOKEN in the header `Authorization: Bearer TOKEN`.",
            status_code=401,
            headers={"WWW-Authenticate": "Bearer"},
        )
        await refusal(scope, receive, send)

    return guard


def _has_token(scope: Scope, token: str) -> bool:
    scheme, _, sent = Headers(scope=scope).get("authorization", "").partition(" ")
    matches = hmac.compare_digest(sent.strip().encode("latin-1"), token.encode())
    return matches and scheme.lower() == "bearer"
