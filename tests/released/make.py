"""Record this release, for every later one to honour: python -m tests.released.make"""

import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import anyio

from docs import generate
from ldd_mcp import __version__
from ldd_mcp.project import find_project
from ldd_mcp.workspace import Workspace
from tests.support import debate, dialogue, endpoint, runs
from tests.support.chains import doubt, finished, open_chain, settled, step
from tests.support.client import cli, connect
from tests.support.hooks import Chat

THESIS = "parse_date returns aware datetimes"
FAILING = '<testsuite><testcase name="t"><failure message="naive"/></testcase></testsuite>'
ROUND = {"when": r"\bround\(", "bad": "round(fee, 2)", "good": "to_cents(fee)"}
#: Commands whose JSON shows what a store holds and has learned.
QUESTIONS = [
    ["cot", "health", "--json"],
    ["lessons", "list", "--all", "--json"],
    ["prime-antithesis", "--thesis", THESIS, "--task-type", "code", "--json"],
    ["call", "quant_synthesis", '{"task_type": "code", "prior": 0.9, "antitheses": []}'],
]
#: Wording, which a release may improve, and what depends on the work tree.
PROSE = ("summary", "advice", "next", "cut", "needs_attention")


def documented(pages):
    """Each command, flag, tool, argument and setting of the reference, and if it is required."""
    found = {}
    for page in pages:
        heading = "settings"
        for line in page.partition(generate.MARK)[2].splitlines():
            if line.startswith("## "):
                heading = line.removeprefix("## ")
                found[heading] = False
            elif line.startswith(("| `", "Shared: ")) and heading != "Shared options":
                cells = line.removeprefix("| ").split(" | ")
                names = re.findall(r"(?<![\w-])--?[a-z][\w-]*", cells[0]) or [cells[0].strip("`")]
                found |= {f"{heading} {name}": cells[2:3] == ["yes"] for name in names}
    return found


def answers(root):
    def facts(value):
        primer_text = ["text"] if "kind" in value else []
        return {name: item for name, item in value.items() if name not in (*PROSE, *primer_text)}

    return [json.loads(cli(root, *words).stdout, object_hook=facts) for words in QUESTIONS]


async def chains(agent):
    for correct in (True, False, True, False, False):
        await finished(agent, correct, "Größe passt: 東京", step_type="guess", agent="other")
    failed = await open_chain(agent, THESIS, files=["dates.py"], step_type="fix")
    await step(agent, failed, THESIS, next_thesis="Then compare them.")
    await step(agent, failed, "Then compare them.", 0.5, synthesis="Compare in UTC only.")
    await agent.call("log_outcome", chain_id=failed, junit_xml=FAILING)
    lesson = {"lesson": "parse_date gives naive datetimes.", "failure_mode": "naive_time"}
    await agent.call("log_outcome", chain_id=failed, failed_step=1, **lesson)

    warned = await agent.call("prime_antithesis", task="Again", task_type="code", thesis=THESIS)
    rated = settled("confirmed", primer_id=warned["primers"][0]["id"])
    await step(agent, warned["chain_id"], THESIS, antitheses=[rated, doubt()])
    await step(agent, warned["chain_id"], "Attach UTC.", antitheses=[settled("refuted")])
    await step(agent, warned["chain_id"], "Parse anew.", backtrack_to=0, synthesis="For ISO text.")
    await agent.call("log_outcome", chain_id=warned["chain_id"], check="tests")

    amended = await finished(agent, False, "They meet at 12:18.", task_type="math")
    await agent.call("log_outcome", chain_id=amended, correct=True, evidence="Bad key.", amend=True)
    partial = await open_chain(agent, task_type="debugging")
    for cause in ("proxy", "clock", "cache", "disk"):
        fault = settled("confirmed", f"The {cause} is sound.", failure_mode="coincidence")
        await step(agent, partial, f"It is the {cause}.", antitheses=[fault])
    await agent.call("log_outcome", chain_id=await open_chain(agent))
    await step(agent, await open_chain(agent, task="Still open"), synthesis="In part.")


async def standing_lessons(agent):
    old = await agent.call("log_lesson", lesson="Round money half up.", topics=["price"])
    said = {"said": "Never round() money", "replaces": old["lesson_id"], "paths": ["*.py"]}
    await agent.call("log_lesson", lesson="Use to_cents() for money.", **ROUND, **said)
    command = {"on": "command", "when": "npm install", "unless": "--dry-run", "bad": "npm install"}
    await agent.call("log_lesson", lesson="Use pnpm.", topics=["dependency"], **command)


def runs_and_catches(root):
    runs.commit(root, {"value.txt": "1\n"})
    failed = runs.run(root, runs.CHECK, *runs.CLAIM)
    runs.commit(root, {"value.txt": "2\n"})
    assert "fixed" in runs.run(root, runs.CHECK, *runs.CLAIM).last_line
    cli(root, "cot", "close", failed.chain_id, "--reason", "It is two now.")
    chat = Chat(root)
    chat.start()
    assert chat.write("tax.py", ROUND["bad"] + "\n")
    chat.write("tax.py", ROUND["good"] + "\n")
    chat.stop()
    checked = ["--must-pass", "test -s tax.py", "--also-change", "value.txt", "--paths", "tax.py"]
    cli(root, "lessons", "add", "Keep tax.py filled.", *checked)
    assert chat.command("git add -A && git commit -m Tax")
    chat.shell("test -s tax.py")
    (root / "AGENTS.md").write_text("- Never commit generated files.\n")
    (candidate,) = re.findall(r"AGENTS\.md#\w+", cli(root, "learn").stdout)[:1]
    assert cli(root, "learn", "--dismiss", candidate).exit_code == 0


async def protocols(workspace):
    debate.furnish(workspace.project.root)
    async with connect(workspace) as agent:
        await chains(agent)
        await standing_lessons(agent)
        for ruling in (debate.RULING, debate.CRUX):
            argued = await debate.argue(agent, debate.TURNS, human_owned=ruling is debate.CRUX)
            await agent.call("run_dialectic", debate_id=argued["debate_id"], ruling=ruling)
        cited = debate.reply(["A1", "A2"], "It is slow.")
        cited["answers"][0] |= {"source": "notes.md", "quote": "lost 3 jobs"}
        await debate.argue(agent, [debate.TURNS[0], cited])
        said = {"message": "Cache it all.", "positions": ["Cache every page"], "topic": "caching"}
        talk = await agent.call("run_socratic", assumptions=["Prices are stable"], **said)
        for move in (
            {"positions": {"text": "Never cache checkout", "contradicts": ["p1"]}},
            {"positions": {"text": "Cache catalogue pages", "refines": "p1"}, "resolves": ["a1"]},
            {"summary": "Checkout is the exception.", "close": True},
        ):
            move |= {"dialogue_id": talk["dialogue_id"], "question": "And checkout?"}
            await agent.call("run_socratic", message="Let me think.", **move)
    with endpoint.serve(debate.player()) as model:
        async with connect(workspace, model.endpoint) as agent:
            await agent.call("run_dialectic", mode="auto", **debate.FRAMING)
    with endpoint.serve(dialogue.socrates()) as model:
        async with connect(workspace, model.endpoint) as agent:
            turn = {}
            for number in range(7):
                said = {"message": f"Queue {number} must stay under {number} seconds."}
                result = await agent.call("run_socratic", mode="auto", **said, **turn)
                turn = {"dialogue_id": result["dialogue_id"]}


def tend(root):
    def run(*words):
        result = cli(root, *words)
        assert result.exit_code == 0, result.output
        return result.stdout

    run("lessons", "add", "range() excludes its end.", "--task-type", "code")
    listed = json.loads(run("lessons", "list", "--task-type", "debugging", "--json"))
    edited, retired, forgotten = (lesson["id"] for lesson in listed[:3])
    run("lessons", "edit", edited, "--text", "Check the logs before the theory.")
    run("lessons", "retire", retired)
    run("forget", forgotten)
    blocking = ["--when", "eval", "--bad", "eval(x)", "--good", "x", "--severity", "block"]
    run("lessons", "add", "Never eval.", *blocking)
    return run


def main():
    target = Path(__file__).parent / __version__
    target.mkdir()
    with tempfile.TemporaryDirectory(prefix="ldd-release-") as folder:
        os.environ.update(HOME=folder, XDG_CACHE_HOME=folder, XDG_CONFIG_HOME=folder)
        root = Path(folder, "project")
        runs.git(folder, "init", "-q", root)
        with Workspace(find_project(root), checks={"tests": "exit 0"}) as workspace:
            anyio.run(protocols, workspace)
        runs_and_catches(root)
        run = tend(root)
        run("backup", target / "memory.db")
        run("export", target / "export.jsonl")
        run("export", "--lessons", target / "lessons.jsonl")
        facts = {"documented": documented(generate.pages().values()), "answers": answers(root)}
        for name, value in facts.items():
            (target / f"{name}.json").write_text(json.dumps(value, indent=1) + "\n")
        run("lessons", "add", "Never force a push.", "--user", "--topics", "push")
        shutil.copy(find_project(root).user_lessons_paths[0], target / "personal.jsonl")


if __name__ == "__main__":
    main()
