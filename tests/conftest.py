import os
import subprocess

import pytest
from hypothesis import HealthCheck, settings

from ldd_mcp.project import find_project
from ldd_mcp.workspace import Workspace

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

_FOREIGN = ("LDD_", "OPENAI_", "ANTHROPIC_", "GEMINI_", "CLAUDE_", "CODEX_", "XDG_", "GIT_", "HF_")


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    """No test sees this machine's keys, settings or home folder, or this checkout's store."""
    for name in list(os.environ):
        if name.startswith(_FOREIGN) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.chdir(home)


@pytest.fixture
def root(tmp_path):
    """An empty git repository."""
    folder = tmp_path / "project"
    folder.mkdir()
    subprocess.run(["git", "init", "-q", "-b", "main", folder], check=True)
    return folder


@pytest.fixture
def workspace(root):
    with Workspace(find_project(root)) as opened:
        yield opened
