"""The rule language: parsed, checked for units on load, and run as `Uncertain` graphs."""

from streamuncertain.rules.compiler import Expression, compile_expression, streams_in

__all__ = ["Expression", "compile_expression", "streams_in"]
