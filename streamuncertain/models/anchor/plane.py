"""A flat chart of the few hundred metres around a boat."""

import cmath
import math
from typing import NamedTuple

from streamuncertain.models.earth import ECCENTRICITY_SQUARED, EQUATOR_M


class Plane(NamedTuple):
    """Turns degrees into metres east and north of an origin, and back."""

    lat: float
    lon: float
    east_m_per_degree: float
    north_m_per_degree: float

    @classmethod
    def about(cls, lat: float, lon: float) -> "Plane":
        flattened = 1 - ECCENTRICITY_SQUARED * math.sin(math.radians(lat)) ** 2
        across_m = math.radians(EQUATOR_M) / math.sqrt(flattened)
        along_m = across_m * (1 - ECCENTRICITY_SQUARED) / flattened
        return cls(lat, lon, across_m * math.cos(math.radians(lat)), along_m)

    def place_m(self, lat: float, lon: float) -> complex:
        east_m = math.remainder(lon - self.lon, 360) * self.east_m_per_degree
        return complex(east_m, (lat - self.lat) * self.north_m_per_degree)

    def lat_lon(self, place_m: complex) -> tuple[float, float]:
        lon = math.remainder(self.lon + place_m.real / self.east_m_per_degree, 360)
        return self.lat + place_m.imag / self.north_m_per_degree, lon


def direction(bearing_deg: float) -> complex:
    """The unit vector on a compass bearing; zero if the bearing is NaN."""
    return 0j if math.isnan(bearing_deg) else cmath.rect(1, math.radians(90 - bearing_deg))
