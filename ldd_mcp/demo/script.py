"""The demo's story. The user's and the agent's words are fixed, and all that ldd says is real."""

import shutil
from pathlib import Path

from mcp import Client, StdioServerParameters
from mcp.types import Implementation

from ldd_mcp import __version__
from ldd_mcp.demo import shop
from ldd_mcp.demo.agent import PROGRAM, Agent, Narrate, environment, expect
from ldd_mcp.errors import LddError

_CORRECTION = "No, we never round() money: finance needs half a cent to go up. Use to_cents()."
_RULE = "Always run the tests before you commit."
_TESTS, _COMMIT = "python3 -m unittest", "git add -A && git commit -m 'Add tax and coupons'"
_TRIGGER = r"\bround\("


async def run(root: Path, narrate: Narrate) -> str:
    """Play the story in a new project at `root`, and give the health summary."""
    shop.create(root)
    command, *arguments = *PROGRAM, "serve"
    server = StdioServerParameters(command=command, args=arguments, env=environment(root))
    name = Implementation(name="demo", version=__version__)
    try:
        async with Client(server, client_info=name) as client:
            lesson_id = await _be_corrected(Agent(client, root, narrate, "first"))
            agent = Agent(client, root, narrate, "second")
            await _repeat_the_mistake(agent, lesson_id)
            await _prove_a_fix(agent)
            if shutil.which("git") and shutil.which("sh"):
                await _check_before_a_commit(agent)
            return str((await agent.call("cot_health"))["summary"])
    except* LddError as group:
        error: BaseException = group
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        raise error from None


async def _be_corrected(agent: Agent) -> str:
    agent.narrate("scene", "A correction is given once")
    await agent.hook("start")
    await agent.hear("Add line totals to invoices.")
    await agent.write("invoice.py", shop.INVOICE_BY_ROUND)
    await agent.hear(_CORRECTION)
    agent.narrate("agent", f"Calls log_lesson with the rule, the trigger {_TRIGGER} and examples.")
    logged = await agent.call(
        "log_lesson",
        lesson="Never round() money: half a cent must go up. Use money.to_cents().",
        topics=["price", "tax", "rounding"],
        when=_TRIGGER,
        bad="return round(price * quantity, 2)",
        good="return to_cents(price * quantity)",
        said=_CORRECTION,
    )
    expect(logged["proven"], "the trigger was not proven")
    agent.narrate("ldd", f"log_lesson: {logged['lesson_id']} is recorded, and its trigger proven.")
    expect(not await agent.write("invoice.py", shop.INVOICE), "right code was flagged")
    return str(logged["lesson_id"])


async def _repeat_the_mistake(agent: Agent, lesson_id: str) -> None:
    agent.narrate("scene", "A new conversation makes the same mistake in another file")
    expect(lesson_id in await agent.hook("start"), "the brief lacked the lesson")
    agent.narrate("agent", "Is given the lesson in the opening brief, and overlooks it.")
    await agent.hear("Add sales tax.")
    told = await agent.write("tax.py", shop.TAX_BY_ROUND)
    expect(lesson_id in told and "tax.py:2" in told, "the lesson was not told at its line")
    await agent.write("tax.py", shop.TAX)
    expect(not await agent.stop(), "the mended line was flagged again")


async def _prove_a_fix(agent: Agent) -> None:
    agent.narrate("scene", "A fix is proven by a run")
    (agent.root / "coupon.py").write_text(shop.COUPON_WITH_BUG, encoding="utf-8")
    (agent.root / "test_coupon.py").write_text(shop.COUPON_TEST, encoding="utf-8")
    await agent.hear("A large coupon makes the total negative.")
    expect("fails" in await agent.run_tests(), "the bug passed its test")
    await agent.write("coupon.py", shop.COUPON)
    result = await agent.run_tests(
        *("--claim", "A total stops at zero.", "--prior", "0.9"),
        *("--against", "Small coupons break."),
    )
    expect("closed as right" in result, "the fix was not verified")


async def _check_before_a_commit(agent: Agent) -> None:
    agent.narrate("scene", "A commit waits for its check")
    await agent.hear(_RULE)
    agent.narrate("agent", f"Calls log_lesson with must_pass: {_TESTS}")
    await agent.call("log_lesson", lesson=_RULE, must_pass=_TESTS, said=_RULE)
    await agent.hear("Stop a coupon from adding to the total, and commit.")
    await agent.write("coupon.py", shop.COUPON_NEVER_NEGATIVE)
    expect("coupon.py" in await agent.shell(_COMMIT), "a commit went ahead on a stale run")
    await agent.shell(f"{_TESTS} 2>&1 | tail -3")
    expect(not await agent.shell(_COMMIT), "a checked commit was refused")
    expect(not await agent.stop(), "the agent was sent back for nothing")
