import click


@click.command("brief")
def command() -> None:
    """Not built yet."""
    raise click.ClickException("This command is not built yet.")
