"""What a tracker assumes: how objects appear, move and vanish, and how they are detected."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.core.compiled import compiled, compiled_allocating
from streamuncertain.errors import InputError
from streamuncertain.filtering import kalman


@dataclass
class Tracks:
    """Possible objects, each with a Kalman filter. Particles that agree on one share its row."""

    means: Floats
    covariances: Floats
    visible: Floats
    """The probability that it exists and can be detected."""
    hidden: Floats
    """The probability that it exists, but cannot be detected for now."""
    age: Floats
    name: Ints
    """Zero until it has been reported."""


class Scene(Protocol):
    """An object is detected at `sensor` times its state, with covariance `noise`."""

    @property
    def sensor(self) -> Floats: ...

    @property
    def noise(self) -> Floats: ...

    @property
    def detection_probability(self) -> float: ...

    @property
    def birth_covariance(self) -> Floats:
        """The spread of a new object's state, before its first detection."""

    @property
    def jumps(self) -> tuple[Floats, Floats]:
        """The chance and covariance of each kind of sudden move in a scan. The first is none."""

    def advance(self, tracks: Tracks, step_s: float) -> None:
        """Move and age the tracks in place, and allow for their vanishing."""

    def densities(self, detections: Floats) -> tuple[Floats, Floats]:
        """How many new objects, and false detections, a scan has per unit area at these points."""


@dataclass(frozen=True)
class LinearScene:
    """Murray's model. Time goes in whole scans, and the rates are per scan.

    An object is born at rest somewhere in the box, with covariance `spread`, and lasts
    1 + Poisson(`lifetime`) scans. `clutter_rate` false detections fall in the box on average.
    """

    lower: Floats
    upper: Floats
    birth_rate: float
    lifetime: float
    clutter_rate: float
    detection_probability: float
    spread: Floats
    transition: Floats
    transition_noise: Floats
    sensor: Floats
    noise: Floats

    def __post_init__(self) -> None:
        square = (len(self.transition),) * 2
        shapes: dict[str, tuple[int, ...]] = {"lower": (2,), "upper": (2,), "noise": (2, 2)}
        shapes |= dict.fromkeys(("spread", "transition", "transition_noise"), square)
        shapes["sensor"] = 2, square[0]
        for name, shape in shapes.items():
            matrix = np.array(getattr(self, name), float)
            if matrix.shape != shape or not np.isfinite(matrix).all():
                raise InputError(f"{name} must be finite numbers of shape {shape}.")
            object.__setattr__(self, name, matrix)
        if not (self.lower < self.upper).all():
            raise InputError("each of lower must be less than its upper.")
        if not (self.birth_rate > 0 and self.lifetime > 0 and self.clutter_rate >= 0):
            raise InputError("birth_rate and lifetime must be positive, clutter_rate not negative.")

    @property
    def birth_covariance(self) -> Floats:
        placed = np.linalg.pinv(self.sensor) * (self.upper - self.lower)
        return np.asarray(self.spread + placed @ placed.T / 12)

    @property
    def jumps(self) -> tuple[Floats, Floats]:
        return np.ones(1), np.zeros((1, *self.spread.shape))

    def advance(self, tracks: Tracks, step_s: float) -> None:
        _predict_all(tracks.means, tracks.covariances, self.transition, self.transition_noise)
        tracks.visible *= self._survival.take(tracks.age.astype(int), mode="clip")
        tracks.age += 1

    def densities(self, detections: Floats) -> tuple[Floats, Floats]:
        area = float(np.prod(self.upper - self.lower))
        blur = np.sqrt(2 * np.diag(self.sensor @ self.spread @ self.sensor.T + self.noise))
        erf = np.vectorize(math.erf, otypes=[float])
        shares = (erf((detections - self.lower) / blur) - erf((detections - self.upper) / blur)) / 2
        inside = ((self.lower <= detections) & (detections <= self.upper)).all(axis=1)
        # The floor lets an object be found again, far from where any is born.
        births = self.birth_rate * np.maximum(shares.prod(axis=1), 1e-4)
        return births / area, np.where(inside, self.clutter_rate / area, 0.0)

    @cached_property
    def _survival(self) -> Floats:
        """By age, the chance of lasting another scan."""
        ages = np.arange(1, self.lifetime + 12 * math.sqrt(self.lifetime) + 30)
        log_mass = np.append(0, np.log(self.lifetime / ages).cumsum())
        log_tail = np.logaddexp.accumulate(log_mass[::-1])[::-1]
        return np.asarray(np.exp(np.diff(log_tail)))


@dataclass(frozen=True)
class Room:
    """People before a radar, in metres and seconds. The state is x, y and their rates.

    Such a radar loses people who keep still, for `lost_for_s` on average. So someone who vanishes
    in mid-stride has probably left, and someone who vanishes at rest is probably still there.
    """

    noise_m: float = 0.15
    detection_probability: float = 0.8
    clutter_rate: float = 0.1
    """False detections in a frame."""
    lost_for_s: float = 30.0

    AREA_M2 = 38.0  # 120 degrees, out to 6 m.
    BIRTHS_PER_FRAME = 0.005
    AGILITY_M2_S3 = 0.5
    WALKING_MPS = 0.5
    GHOST_LIFE_S = 2.0
    HOP_M = 0.5
    HOPS_PER_FRAME = 0.02

    @property
    def sensor(self) -> Floats:
        return np.eye(2, 4)

    @property
    def noise(self) -> Floats:
        return np.eye(2) * self.noise_m**2

    @property
    def birth_covariance(self) -> Floats:
        return np.diag([self.AREA_M2, self.AREA_M2, 1.0, 1.0])

    @property
    def jumps(self) -> tuple[Floats, Floats]:
        """The echo hops, say from chest to legs. That must not pass for a second person."""
        hop = np.diag([self.HOP_M**2, self.HOP_M**2, 0, 0])
        return np.array([1 - self.HOPS_PER_FRAME, self.HOPS_PER_FRAME]), np.array([0 * hop, hop])

    def advance(self, tracks: Tracks, step_s: float) -> None:
        _move_people(
            *(tracks.means, tracks.covariances, tracks.visible, tracks.hidden, tracks.age),
            *(step_s, self.lost_for_s, self.AGILITY_M2_S3, self.WALKING_MPS, self.GHOST_LIFE_S),
        )

    def densities(self, detections: Floats) -> tuple[Floats, Floats]:
        per_m2 = np.full(len(detections), 1 / self.AREA_M2)
        return self.BIRTHS_PER_FRAME * per_m2, self.clutter_rate * per_m2


@compiled_allocating
def _predict_all(means: Floats, covariances: Floats, transition: Floats, noise: Floats) -> None:
    work = np.zeros(len(transition))
    for track in range(len(means)):
        kalman.predict(means[track], covariances[track], transition, noise, work)


@compiled
def _move_people(
    means: Floats,
    covariances: Floats,
    visible: Floats,
    hidden: Floats,
    age_s: Floats,
    step_s: float,
    lost_for_s: float,
    agility: float,
    walking_mps: float,
    ghost_life_s: float,
) -> None:
    for track in range(len(means)):
        mean, seen, lost = means[track], visible[track], hidden[track]
        # Someone lost is keeping still, so the track's time runs only as far as it is visible.
        active_s = step_s * seen / (seen + lost)
        for axis in range(2):
            kalman.coast(mean, covariances[track], axis, axis + 2, active_s, agility)
        settled = age_s[track] > ghost_life_s and math.hypot(mean[2], mean[3]) < walking_mps
        leave_per_s, hide_per_s = (1 / 2000, 1 / 20) if settled else (1 / 60, 0.0)
        stays = seen * math.exp(-leave_per_s * step_s)
        hides = stays * -math.expm1(-hide_per_s * step_s)
        stirs = lost * -math.expm1(-step_s / lost_for_s)
        visible[track], hidden[track] = stays - hides + stirs, lost + hides - stirs
        age_s[track] += active_s
