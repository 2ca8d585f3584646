"""A made-up project's history, made through the tools and hooks. It is also the screenshot:

python -m tests.report.example docs/report.png
"""

import asyncio
import random
import sys
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from ldd_mcp.project import find_project
from ldd_mcp.workspace import Workspace
from tests.report.browser import chromium
from tests.support import debate
from tests.support.client import cli, connect
from tests.support.hooks import Chat
from tests.support.lessons import record
from tests.support.runs import commit, git, run

# A task, a thesis that is rejected, why, the thesis that follows, and how that one may fail.
CASES = [
    (
        "Invoices are dated a day early in Auckland",
        "The database driver shifts timestamps",
        "The raw column holds the right instant",
        "The date is taken before converting to the customer's zone",
        ("timezone", "Convert to the local zone first, and only then take the date."),
    ),
    (
        "The last page of orders repeats a row",
        "The cache serves a stale page",
        "It repeats with the cache switched off",
        "The cursor compares with >= where it needs >",
        ("off_by_one", "Test a page boundary that falls between two equal sort keys."),
    ),
    (
        "Two workers send the same receipt",
        "The queue delivers each message twice",
        "The broker's log shows one delivery",
        "The sent flag is read and written in separate transactions",
        ("race_condition", "Claim the row with one UPDATE ... WHERE, and check the row count."),
    ),
    (
        "Imported names show stray accents",
        "The font lacks these letters",
        "The stored bytes are already wrong",
        "The file is opened with the platform's default encoding",
        ("encoding", "Name the encoding on every open; the default differs on Windows."),
    ),
]

# A lesson, its fields, and the file in which it is broken.
RULES = [
    (
        "Prices round half up: use to_cents(), never round().",
        {
            "said": "No, never round() a price. Finance needs half up.",
            "topics": ["price", "sales tax", "discount"],
            "when": r"\bround\(",
            "paths": ["shop/*.py"],
            "bad": "total = round(net * (1 + rate), 2)",
            "good": "total = to_cents(net * (1 + rate))",
        },
        "shop/checkout.py",
    ),
    (
        "Take the time from clock.now(), so that tests can freeze it.",
        {
            "said": "Use our clock module, or the tests can't freeze time.",
            "topics": ["timestamp", "expiry"],
            "when": r"datetime\.now\(",
            "bad": "expires = datetime.now() + timedelta(days=30)",
            "good": "expires = clock.now() + timedelta(days=30)",
        },
        "shop/vouchers.py",
    ),
    (
        "Build an index CONCURRENTLY: a plain one locks the orders table.",
        {
            "topics": ["index", "migration"],
            "when": "CREATE INDEX",
            "unless": "CONCURRENTLY",
            "bad": "CREATE INDEX by_customer ON orders (customer_id);",
            "good": "CREATE INDEX CONCURRENTLY by_customer ON orders (customer_id);",
            "severity": "block",
        },
        "db/0042_orders.sql",
    ),
]


def teach_and_catch(workspace, conversations):
    """Standing lessons, and conversations in which the hooks tell them. Every fourth is ignored."""
    root = workspace.project.root
    commit(root, {"shop/mail/receipts.py": "", "shop/__init__.py": ""})
    for text, fields, _ in RULES:
        author = "command" if "severity" in fields else "agent:example-agent"
        record(workspace, text, author=author, **fields)
    record(workspace, "Send receipts from the queue, never in a request.", files=["receipts.py"])
    for number in range(conversations):
        chat, (_, fields, name) = Chat(root, f"chat-{number}"), RULES[number % len(RULES)]
        above = (root / name).read_text() if (root / name).exists() else "\n" * 17
        chat.start()
        chat.write(name, f"{above}{fields['bad']}\n")
        if number % 4 != 3:
            chat.write(name, f"{above}{fields['good']}\n")
        if chat.stop():
            if number % 4 == 3:
                chat.write(name, f"{above}{fields['good']}\n")
            chat.stop(stop_hook_active=True)


def commit_with_checks(workspace, conversations):
    """Each commit is refused until the check has run. The last goes ahead without it."""
    root, line = workspace.project.root, "git commit -am Update"
    commit(root, {"check.sh": "echo checked\n"})
    record(workspace, "Run the checks before each commit.", must_pass="sh check.sh")
    for number in range(conversations):
        chat = Chat(root, f"commit-{number}")
        chat.start()
        chat.write("shop/__init__.py", f"VERSION = {number}\n")
        chat.command(line)
        if number < conversations - 1:
            run(root, ["sh", "check.sh"])
        chat.command(line)
        git(root, "commit", "-qam", "Update")
        chat.stop()


def fix_by_runs(root):
    """One claim that fails and is then fixed, and one whose bug stays open."""
    for script, claim, doubt in (
        ("check_refunds.sh", "A refund includes its tax", "A partial refund keeps all of the tax"),
        ("check_totals.sh", "Totals match the ledger", "A total can be a cent short"),
    ):
        options = ["--claim", claim, "--prior", "0.8", "--against", doubt]
        commit(root, {script: "grep -q to_cents totals.py\n", "totals.py": "round\n"})
        run(root, ["sh", script], *options)
    commit(root, {"totals.py": "to_cents\n"})
    run(root, ["sh", script], *options)


async def live(workspace, chains=12):
    """Chains of two task types, a closed debate and a dialogue."""
    chance = random.Random(3)
    debate.furnish(workspace.project.root)
    async with connect(workspace, name="example-agent") as agent:
        for number in range(chains):
            await _chain(agent, chance, "code" if number % 4 == 3 else "debugging", number)
        argued = await debate.argue(agent, debate.TURNS)
        await agent.call("run_dialectic", debate_id=argued["debate_id"], ruling=debate.RULING)
        said = await agent.call(
            "run_socratic",
            topic="What should we cache?",
            message="I want to cache every page, since the shop is slow.",
            positions=["Every page should be cached"],
            assumptions=["Rendering is what makes the shop slow"],
        )
        await agent.call(
            "run_socratic",
            dialogue_id=said["dialogue_id"],
            question="What would a customer see on a cached checkout page?",
            message="An old total. Checkout must always be fresh.",
            positions=[{"text": "Checkout is never cached", "contradicts": ["p1"]}],
        )


async def _chain(agent, chance, task_type, number):
    task, wrong, why, thesis, (mode, lesson) = chance.choices(CASES, [4, 3, 2, 1])[0]
    opened = await agent.call("prime_antithesis", task=task, task_type=task_type, thesis=wrong)
    same = {"chain_id": opened["chain_id"]}
    if number % 3 == 0:
        fatal = {"text": why, "probability": 0.9, "impact": 0.9}
        await agent.call("log_step", **same, thesis=wrong, prior=0.6, antitheses=[fatal])
    await agent.call("prime_antithesis", **same, thesis=thesis)
    prior = round(chance.uniform(0.45, 0.98), 2)
    doubt = {"text": "A second cause may hide behind this one", "probability": 0.1, "impact": 0.2}
    step_type = chance.choice(["diagnosis", "diagnosis", "fix", "reproduction"])
    await agent.call(
        "log_step",
        **same,
        thesis=thesis,
        prior=prior,
        antitheses=[doubt],
        step_type=step_type,
        synthesis="In the reported case, " + thesis[0].lower() + thesis[1:],
    )
    if number % 25 == 10:
        return
    right = chance.random() < prior - (0.2 if task_type == "debugging" else 0)
    verdict = {"answer": "passes" if right else "fails", "ground_truth": "passes"}
    if number % 6 == 1:
        verdict = {"correct": right, "evidence": "Tried it in the browser."}
    blame = {} if right else {"failure_mode": mode, "lesson": lesson, "failed_step": 1}
    await agent.call("log_outcome", **same, **verdict, **blame)


def furnished(root, chains=12):
    start, ticks = datetime(2026, 3, 2, tzinfo=UTC), count()

    def clock():
        return f"{start + timedelta(hours=2 * next(ticks)):%Y-%m-%dT%H:%M:%S.%f}Z"

    with patch("ldd_mcp.store.database.now", clock), Workspace(find_project(root)) as workspace:
        asyncio.run(live(workspace, chains))
    return root


if __name__ == "__main__":
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        shop = Path(folder, "example-shop")
        shop.mkdir()
        git(shop, "init", "-q")
        furnished(shop, 24)
        with Workspace(find_project(shop)) as opened:
            teach_and_catch(opened, 14)
            commit_with_checks(opened, 6)
        fix_by_runs(shop)
        cli(shop, "report")
        with chromium(Path(folder, "profile")) as browser:
            browser.open(shop / ".ldd" / "report.html", width=1200, height=1050)
            browser.screenshot(Path(sys.argv[1]))
