import re
import shlex
import subprocess
import sys
from pathlib import Path

import anyio
import pytest

from docs import generate
from ldd_mcp.cli import serve
from tests.support import debate, dialogue, endpoint
from tests.support.chains import finished
from tests.support.client import cli, connect
from tests.support.scripted_chain import proposal, roles

HOME = Path(__file__).parents[1]
PAGES = [HOME / "README.md", *sorted((HOME / "docs").glob("*.md"))]
_HEREDOC = re.compile(r"cat > (\S+) <<'END'\n(.*?)END\n", re.DOTALL)


def shell_blocks(page):
    return "".join(re.findall(r"```(?:sh|console)\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


def examples(page):
    lines = _HEREDOC.sub("", shell_blocks(page)).replace("\\\n", "").splitlines()
    commands = (shlex.split(line.removeprefix("$ "), comments=True) for line in lines)
    return [words[1:] for words in commands if words[:1] == ["ldd-mcp"]]


def model_for(words):
    if words[0] == "debate":
        return debate.player()
    if words[0] == "socratic":
        return dialogue.socrates()
    parts = roles(
        Proposal=proposal("It is 37.", "37"), Solution={"reasoning": "So.", "answer": "37"}
    )
    lesson = {"lesson": "Multiply first.", "failure_mode": "slip", "failed_step": 1}
    return lambda request: lesson if request.shape == "Review" else parts(request)


def test_the_reference_pages_match_the_definitions():
    for page, text in generate.pages().items():
        assert page.read_text("utf-8") == text, "Run python docs/generate.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_architecture_page_names_the_files_that_a_lesson_runs_through():
    page = (HOME / "docs" / "architecture.md").read_text("utf-8")
    told = page.partition("## One correction, traced")[2].partition("\n## ")[0]
    command = [sys.executable, "-m", "benchmarks.lesson_way"]
    traced = subprocess.run(command, cwd=HOME, capture_output=True, text=True, check=True).stdout
    assert set(re.findall(r"[\w/]+\.py", told)) == set(re.findall(r"[\w/]+\.py", traced))


def test_the_readme_lists_every_page():
    for page in PAGES[1:]:
        assert f"(docs/{page.name})" in PAGES[0].read_text("utf-8")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page)], ids=lambda page: page.name
)
def test_each_example_runs(page, root, workspace, monkeypatch):
    async def a_failure():
        async with connect(workspace) as agent:
            return await finished(agent, False, "round() gives the right cents", lesson="It ties.")

    ids = {"CHAIN_ID": anyio.run(a_failure)}
    monkeypatch.chdir(root)
    debate.furnish(root)
    for name, text in _HEREDOC.findall(shell_blocks(page)):
        (root / name).write_text(text)
    for example in examples(page):
        words = [ids.get(word, word) for word in example]
        if words[0] == "serve":
            # These would listen beyond loopback, or on a fixed port, so they are only parsed.
            assert serve.command.make_context("serve", words[1:]).params["http"]
            continue
        with endpoint.serve(model_for(words)) as model:
            needs_model = words[0] in ("debate", "socratic") or words[:2] == ["cot", "run"]
            env = model.env if needs_model else {}
            result = cli(root, *words, input="Cache every page.\n", env=env)
        assert result.exit_code == 0, f"{shlex.join(words)}\n{result.output}"
        if opened := re.search(r"\bd_[0-9a-f]{12}\b", result.output):
            ids["ID"] = opened[0]
