import click

from ldd_mcp.cli.root import LazyGroup


@click.group(
    "cot",
    cls=LazyGroup,
    modules={
        "health": "cot.health",
        "aggregate": "cot.aggregate",
        "run": "cot.run",
        "close": "cot.close",
    },
)
def command() -> None:
    """Check on reasoning chains, or have a model run one."""
