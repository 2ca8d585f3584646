import json
from pathlib import Path

import pytest

from ldd_mcp.config import SETTINGS, Settings, load_settings
from ldd_mcp.errors import LddError
from tests.support.chains import open_chain, step
from tests.support.client import cli, connect

OWN = Path(__file__).parents[1] / ".ldd" / "config.toml"


def write(root, text, encoding="utf-8"):
    path = root / ".ldd" / "config.toml"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_settings_read_the_same_however_they_were_saved(root, encoding):
    path = write(root, "\r\n# é\r\ncommit_threshold = 1\r\n\r\nhooks = false\r\n", encoding)
    assert load_settings(path) == Settings(commit_threshold=1.0, hooks=False)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("commit_threshold = 70", "from 0 to 1"),
        ("commit_threshold = nan", "from 0 to 1"),
        ("max_backtracks = true", "whole number"),
        ("max_backtracks = 1.5", "whole number"),
        ("reject_threshold = 0.8", "above commit_threshold"),
        ("hooks = ", "line 1"),
    ],
)
def test_a_bad_setting_is_named(root, text, named):
    with pytest.raises(LddError, match=named):
        load_settings(write(root, text + "\n"))


async def test_a_bad_file_is_a_tool_error_until_it_is_mended(root, workspace):
    write(root, "commit_threshold = 95")
    async with connect(workspace) as agent:
        assert "commit_threshold is 95" in await agent.refused("cot_health")
        write(root, "commit_threshold = 0.95\nmax_backtracks = 7")
        result = await step(agent, await open_chain(agent))
    assert (result["decision"], result["backtracks_left"]) == ("revise", 7)


def test_our_own_file_explains_every_setting_at_its_default():
    text = OWN.read_text()
    assert load_settings(OWN) == Settings()
    for setting in SETTINGS.values():
        assert f"# {setting.meaning}\n{setting.name} = " in text


NEWER = 'comit_threshold = 0.8\nmodel = "gpt"\nmax_backtracks = 7\n[review]\nstrict = true\n'


async def test_unknown_keys_are_named_once_and_the_tools_go_on(root, workspace):
    write(root, NEWER)
    async with connect(workspace) as agent:
        (warning,) = (await agent.call("cot_health"))["warnings"]
        result = await step(agent, await open_chain(agent))
    assert "'comit_threshold' (did you mean commit_threshold?), 'model', 'review'" in warning
    assert result["backtracks_left"] == 7
    assert "warnings" not in result


def test_a_command_warns_of_unknown_keys_on_standard_error(root):
    write(root, NEWER)
    result = cli(root, "call", "cot_health")
    assert (result.exit_code, json.loads(result.stdout)["task_types"]) == (0, [])
    assert "'review'" in result.stderr
