"""`streamuncertain demo`."""

import click

from streamuncertain.cli.options import format_option


@click.command("demo")
@format_option
def command(output_format: str) -> None:
    """Replay a simulated night at anchor, beside what a plain circle would have raised."""
    from streamuncertain.cli.feedback import announce_compiling, counted, print_events
    from streamuncertain.config.load import load_config
    from streamuncertain.engine.first_run import compile_ahead
    from streamuncertain.examples import CONFIGS, REPLAY
    from streamuncertain.runner.logs import Logs
    from streamuncertain.runner.plain import PlainThresholds
    from streamuncertain.runner.replay import replay
    from streamuncertain.times import iso_time

    def say(text: str) -> None:
        click.echo(text, err=output_format == "json")

    announce_compiling()
    plan = load_config(CONFIGS / "anchor.yaml", live=False)
    say((REPLAY / "anchor.txt").read_text(encoding="utf-8"))
    compile_ahead(plan)
    plain = PlainThresholds(plan)
    replay(plan, Logs(plan, [REPLAY / "anchor.nmea.gz"]), [print_events(output_format), plain])

    times = [iso_time(event.time_s)[11:16] for event in plain.events if event.state == "firing"]
    say(f"\nA plain circle of the same reach raises {counted(len(times), 'alarm')}, at")
    say(click.wrap_text(" ".join(times), initial_indent="  ", subsequent_indent="  "))
    say("\nFor your own GPS: streamuncertain init anchor")
