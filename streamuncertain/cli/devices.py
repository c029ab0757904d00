"""`streamuncertain devices`: what is plugged in, and what each device is saying."""

import json
import logging
import math
import re
from dataclasses import asdict, dataclass

import click
import trio

from streamuncertain.cli.options import format_option
from streamuncertain.errors import InputError
from streamuncertain.pipeline.driver import Driver
from streamuncertain.settings import find_plugin
from streamuncertain.transports.listening import NMEA_BAUDS, find_baud, hear, nmea_addresses
from streamuncertain.transports.listing import PortInfo, list_ports
from streamuncertain.transports.serial_port import open_port

_LINE = re.compile(r"(?<=[\r\n])[\t -~°µ]{1,200}(?=[\r\n])")
_START_UP_S = 3.0
"""An Arduino restarts when its port is opened, and takes a while to speak again."""


@dataclass
class Finding:
    port: str
    description: str
    says: str = "nothing (it may need polling, or speak less often than once a second)"
    baud: int | None = None
    driver: str | None = None


@click.command()
@click.argument("ports", nargs=-1)
@format_option
def command(ports: tuple[str, ...], output_format: str) -> None:
    """List the serial ports, or just PORTS, and what each is saying.

    It listens at each usual baud rate, for up to about 15 seconds, and writes nothing.
    """
    diagnostics = logging.getLogger("streamuncertain")
    found = [PortInfo(name) for name in ports] or list_ports()
    if not found:
        diagnostics.info("No serial port was found. Plug the device in, with a data cable.")
        return
    diagnostics.info("Listening to %s…", ", ".join(port.name for port in found))
    findings = [Finding(port.name, port.description) for port in found]
    trio.run(_examine_all, findings)
    for finding in findings:
        click.echo(json.dumps(asdict(finding)) if output_format == "json" else _text(finding))


async def _examine_all(findings: list[Finding]) -> None:
    async with trio.open_nursery() as nursery:
        for finding in findings:
            nursery.start_soon(_examine, finding)


async def _examine(finding: Finding) -> None:
    try:
        async with open_port(finding.port, NMEA_BAUDS[0]) as port:
            baud, heard = NMEA_BAUDS[0], await hear(port, lambda _: False, _START_UP_S)
            if not _makes_sense(heard):
                found, later = await find_baud(port, NMEA_BAUDS, _makes_sense)
                if found is None:
                    if heard or later:
                        finding.says = "binary data, or text at an unusual baud rate"
                    return
                baud, heard = found, later + await hear(port, lambda _: False, 1.0)
    except InputError as error:
        finding.says = f"unknown: {error.cause} {error.remedy}"
        return
    finding.baud = baud
    if addresses := nmea_addresses(heard):
        finding.driver, finding.says = "nmea", f"NMEA {' '.join(addresses)}; {_fix_in(heard)}"
    else:
        finding.driver, finding.says = "sensor", " ⏎ ".join(_lines(heard)[-3:])


def _lines(heard: bytes) -> list[str]:
    """The whole lines that are plain text, and so are safe to show on a terminal."""
    return _LINE.findall(heard.decode(errors="replace"))


def _makes_sense(heard: bytes) -> bool:
    """At a wrong rate, a few bytes can pass for a line by chance, but most do not."""
    printable = sum(32 <= byte < 127 or byte in b"\t\r\n" for byte in heard)
    return bool(nmea_addresses(heard) or (_lines(heard) and printable > 0.8 * len(heard)))


def _fix_in(heard: bytes) -> str:
    decoder = find_plugin(Driver, "nmea")().decoder()
    decoder.feed(heard, math.nan)
    decoder.finish()
    readings = decoder.take()
    places = zip(readings.columns["lat"], readings.columns["lon"], strict=True) if readings else ()
    found = [f"at {lat:.5f}, {lon:.5f}" for lat, lon in places if not math.isnan(lat)]
    return found[-1] if found else "no position"


def _text(finding: Finding) -> str:
    lines = [f"{finding.port}  {finding.description}".rstrip(), f"  says: {finding.says}"]
    if finding.driver:
        settings = f"driver: {finding.driver}, port: {finding.port}, baud: {finding.baud}"
        if finding.driver == "sensor":
            settings += ", fields: {NAME: {unit: UNIT}}"
        lines.append(f"  use:  {{{settings}}}")
    return "\n".join(lines)
