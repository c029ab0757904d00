"""The serial ports that are plugged in."""

import os
from dataclasses import dataclass
from pathlib import Path

from serial.tools.list_ports import comports
from serial.tools.list_ports_common import ListPortInfo

PORTS_FOLDER = "STREAMUNCERTAIN_PORTS"
"""A variable that names a folder whose entries are the ports, in place of the system's list."""

_RECEIVERS = {(0x1546, product) for product in range(0x01A5, 0x01AA)}  # u-blox
_RECEIVERS |= {(0x0E8D, 0x3329), (0x091E, 0x0003)}  # MediaTek, Garmin


@dataclass(frozen=True)
class PortInfo:
    name: str
    description: str = ""
    identity: str = ""
    """Stays the same when the device comes back under another name; blank if nothing does."""
    is_receiver: bool = False
    """Whether its USB id is that of a GPS receiver."""


def list_ports() -> list[PortInfo]:
    """Known receivers come first."""
    if folder := os.environ.get(PORTS_FOLDER):
        return [PortInfo(str(path)) for path in sorted(Path(folder).glob("*")) if path.exists()]
    ports = [_described(port) for port in sorted(comports())]
    return sorted(ports, key=lambda port: not port.is_receiver)


def _described(port: ListPortInfo) -> PortInfo:
    description = "" if port.description == "n/a" else port.description
    if port.vid is None:
        return PortInfo(port.device, description)
    # Cheap bridges have no serial number, so only the socket that they sit in tells them apart.
    which = port.serial_number or port.location
    interface = (port.location or "").partition(":")[2]
    identity = f"{port.vid:04x}:{port.pid:04x} {which} {interface}" if which else ""
    return PortInfo(port.device, description, identity, (port.vid, port.pid) in _RECEIVERS)
