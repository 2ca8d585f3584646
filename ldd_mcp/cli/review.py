import click


@click.command("review")
def command() -> None:
    """Not built yet."""
    raise click.ClickException("This command is not built yet.")
