"""`streamuncertain schema`."""

import json

import click


@click.command("schema")
@click.option("--reference", "as_text", is_flag=True, help="Print every setting as Markdown.")
def command(as_text: bool) -> None:
    """Print the JSON Schema of a config, with all installed plugins, for an editor to use."""
    from streamuncertain.config.reference import reference
    from streamuncertain.config.schema import config_schema
    from streamuncertain.runner.ruletests.spec import RuleTests

    if as_text:
        click.echo(reference({"Rule tests": RuleTests}))
    else:
        click.echo(json.dumps(config_schema(), indent=2))
