import json

from hypothesis import given, settings
from hypothesis import strategies as st

from ldd_mcp.server.tools import TOOLS
from tests.faults.wire import DOUBT, OPENING, Wire

METHODS = ["tools/call", "prompts/get", "resources/read", "tools/list", "initialize", "nothing"]
ODD = ["\ud800", "\x00", "\x1b[2J", "a\r\nb\u2028", '["\\ud800"]', "health", "skill://../x"]
NAMES = sorted({name for tool in TOOLS.values() for name in tool.arguments.model_fields})
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(ODD),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(NAMES + ODD), inner, max_size=3)
    ),
    max_leaves=6,
)
messages = st.fixed_dictionaries(
    {"jsonrpc": st.just("2.0"), "method": st.sampled_from(METHODS)},
    optional={
        "id": st.sampled_from(["fuzz", -1, None, 1.5, [], *ODD]),
        "params": values
        | st.fixed_dictionaries(
            {
                "name": st.sampled_from([*TOOLS, "dialectic", *ODD]),
                "arguments": values,
                "uri": st.sampled_from(ODD),
            }
        ),
    },
)


@st.composite
def mangled(draw):
    call = {"name": "prime_antithesis", "arguments": OPENING}
    line = json.dumps(
        {"jsonrpc": "2.0", "id": "x", "method": "tools/call", "params": call}
    ).encode()
    at = draw(st.integers(0, len(line)))
    return line[:at] + draw(st.binary(max_size=4)) + line[at + draw(st.integers(0, 8)) :]


def test_whatever_comes_in_only_json_rpc_goes_out(root):
    @settings(max_examples=200)
    @given(st.binary() | mangled() | messages.map(lambda message: json.dumps(message).encode()))
    def survives(line):
        server.write(line)
        server.ping()

    with Wire(root, "--check", "noisy=echo out; echo err >&2; head -c 9") as server:
        survives()
        for line in (b"[" * 100_000, b"[]", b"\xff" * 1_000_000, b'{"id":' + b"9" * 10_000 + b"}"):
            server.write(line)
        chain_id = server.open_chain()
        server.call("log_step", chain_id=chain_id, thesis="One.", prior=0.9, antitheses=[DOUBT])
        assert server.call("log_outcome", chain_id=chain_id, check="noisy")["correct"]
        assert server.hang_up() == 0
    for line in server.lines:
        assert line.endswith(b"\n")
        assert json.loads(line.decode())["jsonrpc"] == "2.0"
        assert b"a fault of its own" not in line
