import click


@click.command("run")
def command() -> None:
    """Not built yet."""
    raise click.ClickException("This command is not built yet.")
