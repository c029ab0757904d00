"""Writes results as JUnit XML, or back into the file of tests."""

import io
from collections.abc import Sequence
from datetime import datetime
from itertools import groupby
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from streamuncertain.alerts.event import Event
from streamuncertain.alerts.sinks.console import printable
from streamuncertain.config.validation import lower_keys
from streamuncertain.runner.ruletests.suite import Result
from streamuncertain.times import iso_time


def write_junit(results: Sequence[Result], path: Path) -> None:
    root = Element("testsuites")
    for file, group in groupby(results, lambda result: str(result.path)):
        cases = list(group)
        failures = sum(bool(result.failures) for result in cases)
        counts = {"tests": str(len(cases)), "failures": str(failures), "errors": "0"}
        suite = SubElement(root, "testsuite", counts, name=file)
        for result in cases:
            name, took = printable(result.case.name), f"{result.took_s:.3f}"
            case = SubElement(suite, "testcase", classname=file, name=name, time=took)
            if result.failures:
                failure = SubElement(case, "failure", message=result.failures[0])
                failure.text = "\n".join(result.failures)
    indent(root)
    path.parent.mkdir(parents=True, exist_ok=True)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def accept_changes(results: Sequence[Result]) -> None:
    """Make `expect` list what came. Entries that still hold, and the rest, stay as written."""
    path, yaml = results[0].path, YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.preserve_quotes, yaml.width = True, 1000
    written = yaml.load(path)
    lower_keys(written, ["tests"])
    for case, result in zip(written["tests"], results, strict=True):
        lower_keys(case, ["expect"])
        comparison = result.comparison
        if comparison.acceptable_changes:
            case["expect"] = [
                case["expect"][comparison.kept[number]]
                if number in comparison.kept
                else _entry(event, result, yaml)
                for number, event in enumerate(comparison.events)
            ]
    text = io.BytesIO()
    yaml.dump(written, text)
    path.write_bytes(text.getvalue())


def _entry(event: Event, result: Result, yaml: YAML) -> CommentedMap:
    time: str | datetime = f"{event.time_s - result.comparison.start_s:.10g} s"
    if result.case.logs:
        time = yaml.load(iso_time(event.time_s))  # As a timestamp, so that it needs no quotes.
    entry = CommentedMap(time=time, alert=event.alert, state=event.state)
    if result.has_many_devices:
        entry["device"] = event.device
    if event.each:
        entry["zone"] = event.zone
    entry.fa.set_flow_style()
    return entry
