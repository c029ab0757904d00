"""Small configs, and reports made of them by the command."""

import csv
import json
from pathlib import Path

from tests.pipelines import cli

ROOT = Path(__file__).parents[2]
ANCHOR = ROOT / "configs/anchor.yaml", ROOT / "replay/anchor.nmea.gz"
PROBE = """
sources:
  probe: {driver: sensor, fields: {t: {unit: degC, noise: 0.5 degC}}}
alerts:
  warm: {when: probe.t > 41 degF}
"""
FLEET = """
sources:
  vans: {driver: mqtt, broker: "mqtt://localhost", topic: vans/+}
alerts:
  fast: {when: vans.speed > 20 m/s}
"""


def report(folder, *arguments):
    """The page's path, and the events that the command printed."""
    result = cli("replay", *arguments, "--report", folder / "report.html", "--format", "json")
    assert result.exit_code == 0, result.output
    return folder / "report.html", [json.loads(line) for line in result.stdout.splitlines()]


def write_rows(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header.split(), *rows])
    return path
