"""The `nmea` driver: GPS receivers and boat instruments that speak NMEA 0183."""

from typing import ClassVar

from pydantic import Field

from streamuncertain.pipeline.driver import Driver
from streamuncertain.transports.listening import NMEA_BAUDS, nmea_addresses
from streamuncertain_drivers.links import AUTO, Linked, Port
from streamuncertain_drivers.nmea import burst, instruments
from streamuncertain_drivers.nmea.source import NmeaSource


class Nmea(Linked, NmeaSource):
    """A GPS receiver or a boat's instruments, on a serial port or the network."""

    bauds: ClassVar[tuple[int, ...]] = NMEA_BAUDS

    port: Port | None = Field(AUTO, description=Linked.model_fields["port"].description)

    def connects_as(self, other: Driver) -> bool:
        """`gps` says what a search for a port is to look for."""
        is_same_search = self.port != AUTO or self.gps == getattr(other, "gps", None)
        return is_same_search and super().connects_as(other)

    def recognises(self, heard: bytes) -> bool:
        kinds = {address[2:] for address in nmea_addresses(heard)}
        if self.port == AUTO:  # A search for a receiver must not settle on an echo sounder.
            kinds &= set(burst.TIMED if self.gps else instruments.SENTENCES)
        return bool(kinds)
