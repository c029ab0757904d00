"""Shortens the first run after installing, by compiling a pipeline's code on several cores."""

from contextlib import suppress

from streamuncertain.config.plan import Plan
from streamuncertain.core.compile_ahead import calls_of, compile_together, needs_compiling
from streamuncertain.engine.probe import probe
from streamuncertain.pipeline.roles import follow_records


def compile_ahead(plan: Plan) -> None:
    """Does nothing once any pipeline has run, since every one follows its devices."""
    if needs_compiling(follow_records):
        with suppress(OSError):  # Where no process can be started, it compiles as it goes.
            compile_together(calls_of(lambda: probe(plan)))
