import pytest

from tests.install.setups import hooks, ok
from tests.support.project_files import write

PYTHON = ["/opt/venv/bin/python", "-E", "-P", "-m", "ldd_mcp"]
EVENTS = {"SessionStart": "start", "Stop": "stop"}


def as_a_line(event):
    return {"command": f"{' '.join(PYTHON)} hook {event} || true"}


def with_args(event):
    return {"command": PYTHON[0], "args": [*PYTHON[1:], "hook", event]}


@pytest.mark.parametrize("file", ["settings.json", "settings.local.json"])
@pytest.mark.parametrize("form", [as_a_line, with_args])
def test_install_replaces_the_hooks_of_earlier_releases_without_doubling_them(root, file, form):
    def commands():
        found = hooks(root, "claude")
        return sorted((hook.place[1], sorted(hook.entry.items())) for hook in found)

    ok(root, "install", "claude")
    fresh = commands()
    ok(root, "uninstall")
    earlier = {
        name: [{"hooks": [{"type": "command", "timeout": 10, **form(event)}]}]
        for name, event in EVENTS.items()
    }
    write(root / ".claude" / file, {"hooks": earlier})
    write(root / ".claude/skills/.ldd-mcp.json", {"clients": ["claude"], "folders": []})
    ok(root, "install", "claude")
    assert commands() == fresh
