"""Output that is redirected on Windows, where Python would write it in cp1252."""

import json
import os
import subprocess
import sys

from tests.pipelines import write

CONFIG = """\
sources:
  probe: {driver: sensor, fields: {level: {unit: m, noise: 0.01 m}}}
alerts:
  high: {when: probe.level > 1 m, message: "Þórsmörk → 水"}
"""


def output_of(*arguments):
    argv = [sys.executable, "-m", "streamuncertain", *arguments]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    return subprocess.run(argv, env=environment, capture_output=True, check=True).stdout.decode()


def test_redirected_output_is_utf_8(tmp_path):
    config = write(tmp_path, "c.yaml", CONFIG)
    log = write(tmp_path, "a.csv", "time,level\n1777636800,5\n1777636801,5\n")
    assert not output_of("explain", config, "high").isascii()
    event = json.loads(output_of("replay", config, log, "--format", "json").splitlines()[0])
    assert "Þórsmörk → 水" in event["message"]
