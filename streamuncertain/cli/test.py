"""`streamuncertain test`."""

import json
from pathlib import Path

import click

from streamuncertain.cli.options import PATH, OutputFile, format_option
from streamuncertain.files import writing


@click.command("test")
@click.argument("files", nargs=-1, required=True, type=PATH, metavar="FILE...")
@click.option(
    "--junit", type=OutputFile(".xml"), metavar="FILE", help="Also write the results as JUnit XML."
)
@click.option("--update", is_flag=True, help="Accept the events that come as those expected.")
@format_option
def command(files: tuple[Path, ...], junit: Path | None, update: bool, output_format: str) -> None:
    """Check the events expected of logs. Exits with 1 if any is missing, extra, early or late."""
    from streamuncertain.cli.feedback import announce_compiling
    from streamuncertain.engine.first_run import compile_ahead
    from streamuncertain.runner.ruletests.output import accept_changes, write_junit
    from streamuncertain.runner.ruletests.suite import run_tests

    announce_compiling()
    results = []
    for file in files:
        found = run_tests(file, compile_ahead)
        changes = [line for each in found for line in each.comparison.acceptable_changes]
        if update and changes:
            accept_changes(found)
            click.echo("\n  ".join([f"{file}: updating for", *changes]), err=True)
            found = run_tests(file)
        for result in found:
            name, failures = result.case.name, result.failures
            if output_format == "json":
                fields = {"file": str(file), "test": name, "passed": not failures}
                click.echo(json.dumps(fields | {"failures": failures}))
            else:
                verdict = "FAIL" if failures else "ok  "
                click.echo("\n      ".join([f"{verdict}  {file}: {name}", *failures]))
        if update and any(each.comparison.broken_silences for each in found):
            click.echo(f"{file}: a test whose `silence` fails is never updated.", err=True)
        results += found
    if junit:
        with writing(junit, "Give --junit a file that you can write to."):
            write_junit(results, junit)
    failed = sum(bool(result.failures) for result in results)
    click.echo(f"{len(results) - failed} passed, {failed} failed", err=output_format == "json")
    raise SystemExit(1 if failed else 0)
