import math
from pathlib import Path

import click

from ldd_mcp.cli.options import json_option, say, say_json, with_endpoint, with_workspace
from ldd_mcp.config import Endpoint
from ldd_mcp.text import pluralize
from ldd_mcp.workspace import Workspace


@click.group("cot")
def command() -> None:
    """Check on reasoning chains, or have a model run one."""


@command.command("health")
@click.option("--task-type", metavar="TYPE", help="Only this task type.")
@json_option
@with_workspace
def health_command(workspace: Workspace, task_type: str | None, as_json: bool) -> None:
    """Show the track record of each task type, and what is open."""
    from ldd_mcp.chain.moves import HealthArguments
    from ldd_mcp.chain.stats.health import health

    result = health(workspace, HealthArguments.parse({"task_type": task_type}), whole=True)
    if as_json:
        say_json(result)
    else:
        say(result["summary"])


@command.command("aggregate")
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@with_workspace
def aggregate_command(workspace: Workspace, file: Path | None) -> None:
    """Rebuild every statistic from the records.

    Also writes them to FILE as JSON. Default: .ldd/cot_memory.json.
    """
    from ldd_mcp.chain.stats.aggregate import aggregate

    path, chains = aggregate(workspace, file)
    say(f"Rebuilt the statistics of {pluralize(chains, 'chain')}, and wrote {path}.")


def _read_price(_: object, __: object, price: float | None) -> float | None:
    if price is not None and not (math.isfinite(price) and 0 <= price <= 1e9):
        raise click.BadParameter("give the price of a million tokens, such as 2.5.")
    return price


@command.command("run")
@click.option("--task", metavar="TEXT", help="The task, saying what form its answer takes.")
@click.option("--task-type", metavar="TYPE", help="Such as math or logic. Memory is kept by type.")
@click.option("--ground-truth", metavar="ANSWER", help="The right answer. No model is shown it.")
@click.option(
    "--tasks",
    metavar="FILE",
    type=click.Path(path_type=Path, readable=False),
    help="Run each {task, task_type, ground_truth} of a JSON Lines file. Run it again to resume.",
)
@click.option("--afresh", is_flag=True, help="With --tasks: also run the tasks that are finished.")
@click.option(
    "--max-steps",
    type=click.IntRange(1, 200),
    metavar="N",
    default=10,
    show_default=True,
    help="How long a chain may grow.",
)
@click.option(
    "--adversary-model", metavar="NAME", help="A second model on the same endpoint, to attack."
)
@click.option(
    "--compare-greedy", is_flag=True, help="Also run plain chain-of-thought, and compare the two."
)
@click.option(
    "--input-price",
    type=float,
    metavar="PRICE",
    callback=_read_price,
    help="The price of a million prompt tokens, to show costs in money.",
)
@click.option(
    "--output-price",
    type=float,
    metavar="PRICE",
    callback=_read_price,
    help="The price of a million completion tokens.",
)
@json_option
@with_endpoint
@with_workspace
def run_command(
    workspace: Workspace,
    endpoint: Endpoint | None,
    task: str | None,
    task_type: str | None,
    ground_truth: str | None,
    tasks: Path | None,
    afresh: bool,
    max_steps: int,
    adversary_model: str | None,
    compare_greedy: bool,
    input_price: float | None,
    output_price: float | None,
    as_json: bool,
) -> None:
    """Have a model reason through a task whose answer you know.

    Each step is proposed, attacked and scored before it joins the chain. The answer is checked
    against the ground truth, and a wrong one leaves a lesson. The exit status is 1 if the model
    or its endpoint broke the run off; a wrong answer is a result, and gives 0.
    """
    single = {"--task": task, "--task-type": task_type, "--ground-truth": ground_truth}
    if tasks is None and (missing := [flag for flag, value in single.items() if value is None]):
        raise click.UsageError(f"Missing {', '.join(missing)}. Or pass a file with --tasks.")
    if tasks is not None and (task, ground_truth) != (None, None):
        raise click.UsageError("--tasks takes the place of --task and --ground-truth.")
    if (input_price is None) != (output_price is None):
        raise click.UsageError("Give both --input-price and --output-price, or neither.")

    from ldd_mcp.chain.auto.attempts import Setup
    from ldd_mcp.chain.auto.batch import Prices
    from ldd_mcp.chain.auto.tasks import read_task, read_tasks
    from ldd_mcp.cli.cot_run import TaskRunner
    from ldd_mcp.model.chat import require

    keyless = (
        "Without one, let your coding agent play the chain through prime_antithesis, log_step "
        "and log_outcome, which need no key."
    )
    setup = Setup(require(endpoint, keyless=keyless), adversary_model or None, max_steps)
    prices = None
    if input_price is not None and output_price is not None:
        prices = Prices(input_price, output_price)
    run = TaskRunner(workspace, setup, compare_greedy, prices, as_json)
    if tasks is None:
        run.one(read_task({"task": task, "task_type": task_type, "ground_truth": ground_truth}))
    else:
        run.many(read_tasks(tasks, task_type), afresh=afresh)


@command.command("close")
@click.argument("chain_id")
@click.argument("number", type=click.IntRange(min=1), default=1)
@click.option("--reason", metavar="TEXT", default="Closed by command.", help="Why, for the record.")
@click.option("--run", metavar="ID", help="A passing run that shows it.")
@with_workspace
def close_command(
    workspace: Workspace, chain_id: str, number: int, reason: str, run: str | None
) -> None:
    """Close a bug that a chain left open. `cot health` lists them."""
    from ldd_mcp.chain.moves import OutcomeArguments
    from ldd_mcp.chain.outcomes import close_bug

    given = {"chain_id": chain_id, "close_bug": number, "evidence": reason, "run": run}
    close_bug(workspace, OutcomeArguments.parse(given))
    say(f"Bug {number} of {chain_id} is closed.")
