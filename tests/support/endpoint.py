"""A real OpenAI-compatible server on loopback that says what a test tells it to.

    with serve([{"text": "an object"}, "plain text", status(500), HTML]) as server:
        server.endpoint            # for Model(...) or connect(workspace, ...)
        server.env                 # for cli(..., env=...) or spawn(..., env=...)
        server.requests[0].text    # every prompt that was sent

A script is a list of replies, or a function from a `Request` to a reply. A reply is a string
(the content), a dict (the content, as JSON) or a `Reply`. Failures carry `Retry-After: 0` unless
told otherwise, so backoff takes no time in any process.
"""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from ldd_mcp.config import Endpoint

MODEL = "scripted"
_serial = count()


class Request(dict):
    """A request's JSON body, with its `headers` and `path`."""

    @property
    def shape(self):
        """The name of the class that was asked for, or None."""
        return self.get("response_format", {}).get("json_schema", {}).get("name")

    @property
    def text(self):
        return "\n".join(message["content"] for message in self["messages"])


@dataclass(frozen=True)
class Reply:
    body: object = ""
    """A string is sent as it is, and anything else as JSON."""
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0
    drip: float = 0
    """Seconds between the body's bytes."""
    hang_up: bool = False


def completion(content, *, finish="stop", usage=(100, 20), **message):
    """`usage` is (prompt tokens, completion tokens), or None to report none."""
    if isinstance(content, dict):
        content = json.dumps(content)
    message = {"role": "assistant", "content": content, **message}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    body = {"id": "c", "object": "chat.completion", "model": MODEL, "choices": [choice]}
    if usage:
        body["usage"] = {"prompt_tokens": usage[0], "completion_tokens": usage[1]}
    return Reply(body)


def status(code, message="It went wrong.", *, retry_after=0.001, **error):
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return Reply({"error": {"message": message, **error}}, code, headers)


def slow(reply, seconds):
    return replace(_as_reply(reply), delay=seconds)


def _as_reply(reply):
    return reply if isinstance(reply, Reply) else completion(reply)


HANG = Reply(delay=3600)
HANG_UP = Reply(hang_up=True)
DRIP = replace(completion("slowly " * 500), drip=0.05)
HTML = Reply("<!doctype html><title>Sign in</title>", headers={"Content-Type": "text/html"})
BROKEN_JSON = Reply('{"choices": [{"mess')
ERROR_BODY = Reply({"error": {"message": "The upstream provider failed."}})
ERROR_CHOICE = Reply(
    {"choices": [{"message": {"content": "{"}, "error": {"code": 502, "message": "It hung up."}}]},
)
EMPTY_CHOICES = Reply({"choices": []})
NULL_CONTENT = completion(None)
REFUSAL = completion(None, refusal="I cannot help with that.")
LENGTH = completion('{"text": "cut o', finish="length")
CONTENT_FILTER = completion("", finish="content_filter")
NO_QUOTA = status(429, "You exceeded your current quota.", type="insufficient_quota")
OVERFLOW = status(400, "This model's maximum context length is 8192 tokens.")


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = Request(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        request.headers = {name.lower(): value for name, value in self.headers.items()}
        request.path = self.path
        reply = self.server.reply_to(request)
        if self.server.closing.wait(reply.delay) or reply.hang_up:
            return
        data = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        headers = {"Content-Type": "application/json", "Content-Length": len(data), **reply.headers}
        with suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            for piece in [bytes([byte]) for byte in data] if reply.drip else [data]:
                self.wfile.write(piece)
                if self.server.closing.wait(reply.drip):
                    return

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script if callable(script) else list(script)
        self.requests, self.faults = [], []
        self.closing = threading.Event()
        # The product remembers what an address refused, and ports are reused.
        self.url = f"http://127.0.0.1:{self.server_port}/{next(_serial)}/v1"
        self.endpoint = Endpoint(MODEL, self.url)
        self.env = {"LDD_MODEL": MODEL, "OPENAI_BASE_URL": self.url}

    def reply_to(self, request):
        self.requests.append(request)
        try:
            return _as_reply(self.script(request) if callable(self.script) else self.script.pop(0))
        except Exception as error:  # noqa: BLE001 - raised again in the test's own thread
            error.add_note(f"The script had no reply to request {len(self.requests)}.")
            self.faults.append(error)
            return status(418, f"The test's script failed: {error!r}")


@contextmanager
def serve(script):
    with Server(script) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
            thread.join()
    if server.faults:
        raise server.faults[0]
