import click


@click.command("learn")
def command() -> None:
    """Not built yet."""
    raise click.ClickException("This command is not built yet.")
