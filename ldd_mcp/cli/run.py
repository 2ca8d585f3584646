import click

from ldd_mcp.cli.options import project_option
from ldd_mcp.errors import LddError


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.option("--junit", metavar="FILE", help="The JUnit report that the command writes.")
@click.option("--claim", metavar="TEXT", help="What a pass would show. Makes a one-step chain.")
@click.option("--prior", metavar="P", help="Your confidence in the claim, from 0 to 1.")
@click.option(
    "--against",
    multiple=True,
    metavar="TEXT",
    help="How the claim could be wrong, in a way that the command would expose. Repeatable.",
)
@click.option("--task-type", metavar="TYPE", help="The chain's task type. Default: code.")
@click.option("--agent", metavar="NAME", help="Whose track record it joins. Default: shell.")
@project_option
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
def command(
    words: tuple[str, ...],
    junit: str | None,
    claim: str | None,
    prior: str | None,
    against: tuple[str, ...],
    task_type: str | None,
    agent: str | None,
    project: str | None,
) -> None:
    """Run a command, and keep what happened as evidence.

    Its output and exit status pass through. The last line on standard error gives the run's id.
    """
    from ldd_mcp.cli.run_plain import run_plain

    if claim is None:
        if prior is not None or against or task_type or agent:
            raise click.UsageError("--prior, --against, --task-type and --agent need --claim.")
        run_plain(words, junit, project)
    if prior is None or not against:
        raise click.UsageError("--claim needs --prior and at least one --against.")
    from ldd_mcp.chain.claim_options import parse_claim
    from ldd_mcp.cli.run_claim import run_claim

    try:
        run_claim(parse_claim(claim, prior, against, task_type, agent), words, junit, project)
    except LddError as error:
        raise click.UsageError(str(error)) from error
