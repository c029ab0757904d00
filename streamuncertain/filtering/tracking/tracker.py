"""A particle filter over which detection came from which object.

Only the association is sampled. Given it, each object's state is a Kalman filter and its existence
a probability, so births are proposed from detections and cost no particles.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.errors import InputError
from streamuncertain.filtering import kalman
from streamuncertain.filtering.tracking.areas import Areas, Counts, count_objects
from streamuncertain.filtering.tracking.association import branch, choose
from streamuncertain.filtering.tracking.scenes import Scene, Tracks
from streamuncertain.filtering.weights import resample, reweigh

MOST_DETECTIONS = 1000
FORGOTTEN_BELOW = 1e-3
SAME_OBJECT_SIGMAS = 3.0


class Sighting(NamedTuple):
    """An object that is probably there. It keeps its `name`, a number, from scan to scan."""

    name: int
    x: float
    y: float
    probability: float


class Tracker:
    """Follows an unknown number of objects through scans of detections in the plane."""

    def __init__(
        self, scene: Scene, particles: int = 1000, seed: int | np.random.SeedSequence | None = None
    ) -> None:
        if particles < 1:
            raise InputError("particles must be at least 1.")
        if not 0 < scene.detection_probability <= 1:
            raise InputError("detection_probability must be above 0 and at most 1.")
        if np.linalg.eigvalsh(scene.noise)[0] <= 0:
            raise InputError("the covariance of a detection's noise must be positive definite.")
        self.scene, self._sensor, self._jumps = scene, scene.sensor, scene.jumps
        self._rng = np.random.default_rng(seed)
        self._whiten = np.linalg.inv(np.linalg.cholesky(scene.noise))
        self._white_sensor = self._whiten @ scene.sensor
        self._white_area = 1 / np.linalg.det(self._whiten)
        self._place = np.linalg.pinv(scene.sensor).T

        size = scene.sensor.shape[1]
        self._newborn, mean, cross = scene.birth_covariance.copy(), np.zeros(size), np.zeros(size)
        for h in self._white_sensor:
            _, variance = kalman.innovate(mean, self._newborn, h, 0.0, cross)
            kalman.update(mean, self._newborn, cross, 0.0, variance + 1)

        self._tracks = self._born(np.zeros((0, 2)), np.zeros(0))
        self._members, self._offsets = np.zeros(0, np.int64), np.zeros(particles + 1, np.int64)
        self._weights = np.full(particles, 1 / particles)
        self._pool: Ints = np.arange(particles)
        self._last_name = 0
        self.effective_size = float(particles)

    def step(self, detections: ArrayLike, step_s: float = 1.0) -> None:
        """Take in one scan: any number of (x, y) points. A point with a NaN is left out."""
        points = _checked(detections)
        tracks = self._tracks
        if not len(points) and not len(tracks.age):
            self.effective_size = len(self._weights)
            return
        self.scene.advance(tracks, step_s)
        births, clutter = self.scene.densities(points)
        seen = np.minimum(tracks.visible * self.scene.detection_probability, 1 - 1e-9)
        starts, used, weights, means, covariances = branch(
            tracks.means,
            tracks.covariances,
            seen,
            self._white_sensor,
            points @ self._whiten.T,
            (births + clutter) * self._white_area,
            *self._jumps,
        )
        parents = np.arange(len(seen)).repeat(starts[1:] - starts[:-1])
        missed = used < 0
        visible = np.where(missed, (tracks.visible - seen)[parents] / weights, 1.0)
        hidden = np.where(missed, tracks.hidden[parents] / weights, 0.0)
        old = Tracks(means, covariances, visible, hidden, tracks.age[parents], tracks.name[parents])
        new = self._born(points, births / (births + clutter))
        options = Tracks(
            *map(np.concatenate, zip(vars(old).values(), vars(new).values(), strict=True))
        )

        alive = options.visible + options.hidden > FORGOTTEN_BELOW
        alive[len(used) :] = True
        uniforms = self._rng.random((self._offsets[1:] - self._offsets[:-1])[self._pool].sum())
        self._members, self._offsets, kept, log_weights = choose(
            self._members, self._offsets, self._pool, starts, used, weights, alive, uniforms
        )
        self._tracks = Tracks(*(column[kept] for column in vars(options).values()))
        self._weights, self.effective_size, _ = reweigh(np.ones(1), log_weights)
        self._pool = resample(self._weights, self._rng.random())

    def objects(self, least_probability: float = 0.5) -> list[Sighting]:
        """The objects that are at least this probable, pooled over the particles."""
        tracks = self._tracks
        shares = np.bincount(self._members, self._weights.repeat(np.diff(self._offsets)))
        mass = shares * (tracks.visible + tracks.hidden)
        points, spreads = self._positions()
        found: dict[int, Sighting] = {}
        # Particles disagree on an object's past, so pool the likeliest track with those near it.
        while len(mass) and mass.max() > least_probability / 10:
            core = mass.argmax()
            away = points - points[core]
            precision = np.linalg.inv(spreads[core] + self.scene.noise)
            distances = ((away @ precision) * away).sum(axis=1)
            group = np.flatnonzero((distances < SAME_OBJECT_SIGMAS**2) & (mass > 0))
            group = group[distances[group].argsort()]
            taken = np.diff(np.minimum(mass[group].cumsum(), 1.0), prepend=0.0)
            mass[group] -= taken
            if (probability := float(taken.sum())) >= least_probability:
                x, y = (taken @ points[group] / probability).tolist()
                name = self._name(group[taken > 0], taken[taken > 0], found)
                found[name] = Sighting(name, x, y, probability)
        return sorted(found.values())

    def counts(self, areas: Areas) -> Counts:
        """Joint draws of how many objects there are: a row for all, then one for each area."""
        points, spreads = self._positions()
        spreads[:, 0, 0] += areas.blur**2
        spreads[:, 1, 1] += areas.blur**2
        existence = self._tracks.visible + self._tracks.hidden
        first_noise = int(self._rng.random() * len(self._noise))
        return count_objects(
            *(self._members, self._offsets, self._pool, existence, points, spreads),
            *(areas.corners, areas.starts, self._noise, first_noise),
        )

    @cached_property
    def _noise(self) -> Floats:
        """Drawn once, since fresh normals would cost more than the tracking."""
        rows = 8 * len(self._weights)
        noise: Floats = self._rng.standard_normal((rows, 3))
        noise[:, 0] = self._rng.permutation(rows) / rows
        return noise

    def _positions(self) -> tuple[Floats, Floats]:
        sensor = self._sensor
        return self._tracks.means @ sensor.T, sensor @ self._tracks.covariances @ sensor.T

    def _born(self, points: Floats, existence: Floats) -> Tracks:
        zeros = np.zeros(len(points))
        covariances = self._newborn[None].repeat(len(points), axis=0)
        return Tracks(points @ self._place, covariances, existence, zeros, zeros, zeros.astype(int))

    def _name(self, group: Ints, mass: Floats, in_use: dict[int, Sighting]) -> int:
        """The name that most of the group has already, or a new one."""
        names, places = np.unique(self._tracks.name[group], return_inverse=True)
        ranked = names[np.bincount(places, mass).argsort()[::-1]].tolist()
        name: int = next((each for each in ranked if each and each not in in_use), 0)
        if not name:
            name = self._last_name = self._last_name + 1
        self._tracks.name[group] = name
        return name


def _checked(detections: ArrayLike) -> Floats:
    points: Floats = np.asarray(detections, float)
    if points.size and points.shape[1:] != (2,):
        raise InputError(f"detections must be a list of (x, y), but have shape {points.shape}.")
    if len(points) > MOST_DETECTIONS:
        raise InputError(f"a scan has {len(points)} detections; the limit is {MOST_DETECTIONS}.")
    points = points.reshape(-1, 2)
    return points.compress(np.isfinite(points).all(axis=1), axis=0)
