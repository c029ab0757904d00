"""An uncertain course: the direction of a velocity that has a round Gaussian error."""

import math

import numpy as np

from streamuncertain.core import Key, Uncertain, apply, normal
from streamuncertain.core.arrays import Floats
from streamuncertain.core.density import Density
from streamuncertain.core.families import special
from streamuncertain.core.known_quantiles import ShapeTable
from streamuncertain.models.gps.paper import bearing_deg


def heading(course_deg: Floats, firmness: Floats, right: Key, ahead: Key) -> Uncertain:
    """`firmness` is the speed, in standard deviations of the error. The keys name its two parts."""
    errors = normal(key=right), normal(key=ahead)
    return apply(_Course(), *errors, firmness, course_deg, name="course")


class _Course:
    def __call__(self, right: Floats, ahead: Floats, firmness: Floats, mean_deg: Floats) -> Floats:
        return bearing_deg(right, ahead + firmness, mean_deg)

    def quantiles(
        self, levels: Floats, right: object, ahead: object, firmness: Floats, mean_deg: Floats
    ) -> Floats:
        """Either side of the mean, so near north they pass below 0 or above 360."""
        turn = _TURNS.quantiles(levels, firmness, 1.0) / np.hypot(firmness, 1.0)
        degrees: Floats = mean_deg % 360 + np.degrees(turn)
        return degrees


def _scaled_turn(firmness: Floats) -> Density:
    """The angle from the mean, in a unit that keeps it about as wide at any firmness."""
    unit = np.hypot(firmness, 1.0)
    return Density(_log_turn, (firmness, unit), -np.pi * unit, np.pi * unit, ((0.0, 1.0),))


def _log_turn(scaled: Floats, firmness: Floats, unit: Floats) -> Floats:
    """The projected normal distribution (Mardia and Jupp, 2000)."""
    along, across = firmness * np.cos(scaled / unit), firmness * np.sin(scaled / unit)
    ray = np.exp(-(along**2) / 2) / math.sqrt(2 * math.pi) + along * special().ndtr(along)
    logs: Floats = np.log(ray) - across**2 / 2
    return logs


_TURNS = ShapeTable(_scaled_turn, is_symmetric=True)
