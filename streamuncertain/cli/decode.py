"""`streamuncertain decode`: a log's fixes as CSV."""

import json
import logging
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
from pydantic import ValidationError

from streamuncertain.cli.options import PATH, format_option
from streamuncertain.core.arrays import Floats
from streamuncertain.engine.intake import hand_over
from streamuncertain.errors import InputError
from streamuncertain.files import open_bytes
from streamuncertain.live.recording import read_packets, recorded_sources, recording_files
from streamuncertain.pipeline.driver import FIX_COLUMNS, Driver, Log, Readings
from streamuncertain.settings import find_plugin
from streamuncertain.times import FIRST_DATE_S, iso_times

_DECIMALS = {"lat": 9, "lon": 9}


@click.command()
@click.argument("log", type=PATH)
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="'KEY: VALUE'",
    help="A source's setting that a CSV log needs, such as 'date_order: month_first'.",
)
@click.option("--source", help="Which source of a recording, if it has several.")
@format_option
def command(log: Path, settings: tuple[str, ...], source: str | None, output_format: str) -> None:
    """Print the fixes in LOG as CSV, as the receiver reported them.

    LOG is NMEA, GPX, CSV or a recording of NMEA, and may be gzipped. What was not reported is
    blank; what was not used is counted on stderr.
    """
    driver = _driver_with(settings)
    rejected: Counter[str] = Counter()
    files = recording_files(log)
    if output_format == "text":
        click.echo(",".join(("time", *FIX_COLUMNS)))
    if files:
        batches = _read_recording(files, source, driver, rejected)
    else:
        batches = _read_log(log, driver, rejected)
    written = sum(_write_fixes(readings, output_format) for readings in batches)
    if rejected:
        counts = ", ".join(f"{reason}: {count:,}" for reason, count in rejected.most_common())
        logging.getLogger("streamuncertain").info("%s: not used: %s", log, counts)
    if not written:
        remedy = "For other data, use: streamuncertain replay CONFIG LOG --trace DIR"
        raise InputError("has no usable NMEA fix.", remedy, log)


def _read_log(log: Path, driver: Driver, rejected: Counter[str]) -> Iterator[Readings]:
    with open_bytes(log) as stream:
        yield from driver.read_log(Log(log, stream, rejected))


def _read_recording(
    files: list[Path], source: str | None, driver: Driver, rejected: Counter[str]
) -> Iterator[Readings]:
    recorded = sorted({name for file in files for name in recorded_sources(file)})
    if source is None and len(recorded) == 1:
        source = recorded[0]
    if source not in recorded:
        cause = f"records the sources {', '.join(recorded)}."
        raise InputError(cause, "Choose one with --source.", files[0])
    decoder = driver.decoder()
    for file in files:
        with open_bytes(file) as stream:
            for packet in read_packets(stream, file, rejected):
                if packet.source == source:
                    hand_over(packet, decoder)
        yield from filter(None, [decoder.take()])
    decoder.pause(np.nan)
    yield from filter(None, [decoder.take()])
    rejected.update(decoder.rejected)


def _driver_with(settings: tuple[str, ...]) -> Driver:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    remedy = "Write it as in a config: --set 'date_order: month_first'"
    text = "\n".join(re.sub(r"^(\w+)\s*[:=]", r"\1: ", setting) for setting in settings)
    try:
        return find_plugin(Driver, "nmea").model_validate(YAML(typ="safe").load(text) or {})
    except YAMLError as error:
        raise InputError("--set is not valid YAML.", remedy) from error
    except ValidationError as error:
        mistake = error.errors()[0]
        key = " ".join(map(str, ("--set", *mistake["loc"][:1])))
        raise InputError(f"{key}: {mistake['msg']}.", remedy) from error


def _write_fixes(readings: Readings, output_format: str) -> int:
    """Print a row for each record that has a position, and return how many."""
    fixes = ~np.isnan(readings.columns["lat"])
    blank = np.full(len(readings), np.nan)
    times = _times(readings.time_s[fixes])
    columns = [
        _numerals(readings.columns.get(name, blank)[fixes], _DECIMALS.get(name, 4))
        for name in FIX_COLUMNS
    ]
    rows = zip(times, *columns, strict=True)
    lines = map(",".join if output_format == "text" else _json_line, rows)
    sys.stdout.write("\n".join([*lines, ""]))
    return len(times)


def _times(time_s: Floats) -> list[str]:
    texts = iso_times(time_s)
    for row in np.flatnonzero(time_s < FIRST_DATE_S).tolist():
        clock = texts[row][11:-1]
        texts[row] = clock if "." in clock else f"{clock}.000"
    return texts


def _numerals(column: Floats, decimals: int) -> list[str]:
    """Most columns hold few distinct values, so each is spelt once."""
    values, places = np.unique(column, return_inverse=True)
    spelt = [f"{value:.{decimals}f}".rstrip("0").rstrip(".") for value in values.tolist()]
    numerals: list[str] = np.where(np.isnan(values), "", np.array(spelt, object))[places].tolist()
    return numerals


def _json_line(row: tuple[str, ...]) -> str:
    numbers = {name: float(x) if x else None for name, x in zip(FIX_COLUMNS, row[1:], strict=True)}
    return json.dumps({"time": row[0], **numbers})
