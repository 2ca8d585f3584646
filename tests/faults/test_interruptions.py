"""A call that never ends by itself holds up no other call, and leaves no process behind."""

import signal
from pathlib import Path

import pytest

from tests.faults.crowd import integrity
from tests.faults.wire import DOUBT, HANG, OPENING, Wire, until
from tests.support import endpoint
from tests.support.debate import FRAMING

# It ignores a polite request to stop, and so does the child that it starts.
STUBBORN = "slow=trap '' TERM; sleep 600 & echo $$ $! > pids.tmp; mv pids.tmp pids; wait"
ASKING = (
    ("prime_antithesis", OPENING | {"attack": True}),
    ("run_dialectic", FRAMING | {"mode": "auto"}),
    ("run_socratic", {"message": "Caches are always safe.", "mode": "auto"}),
)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize(
    "end", ["cancel", "hang up", signal.SIGINT, signal.SIGTERM, signal.SIGKILL]
)
def test_a_slow_check_and_a_slow_model_end_with_their_call(root, end):
    (root / ".ldd").mkdir()
    (root / ".ldd" / "config.toml").write_text("check_timeout = 600\nmodel_timeout = 600")
    with (
        endpoint.serve(lambda request: endpoint.HANG) as model,
        Wire(root, "--check", STUBBORN, env=model.env) as server,
    ):
        chain_id = server.open_chain()
        slow = [server.begin("log_outcome", chain_id=chain_id, check="slow")]
        slow += [server.begin(tool, **arguments) for tool, arguments in ASKING]
        until(lambda: (root / "pids").exists() and len(model.requests) >= len(ASKING))
        children = (root / "pids").read_text().split()
        assert all(map(is_running, children))

        other = server.open_chain()
        server.call("log_step", chain_id=other, thesis="It works.", prior=0.9, antitheses=[DOUBT])
        assert not any(map(server.answered, slow))

        if end == "cancel":
            for number in slow:
                server.notify("notifications/cancelled", requestId=number)
            until(lambda: not any(map(is_running, children)))
            assert server.call("cot_health", chain_id=chain_id)["chain"]["state"] == "open"
        if isinstance(end, str):
            assert server.hang_up() == 0
        else:
            server.process.send_signal(end)
            server.process.wait(HANG)
        until(lambda: not any(map(is_running, children)))
        assert "Traceback" not in server.log
    assert integrity(root / ".ldd" / "memory.db") == "ok"
