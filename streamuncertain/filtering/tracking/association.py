"""Data association: the ways in which each track can go on, and each particle's choice of them.

Detections here are whitened, so that their two coordinates have independent noise of variance one.
"""

import math

import numpy as np

from streamuncertain.core.arrays import Bools, Floats, Ints
from streamuncertain.core.compiled import compiled_allocating
from streamuncertain.filtering import kalman

GATE = 25.0  # Squared standard deviations.
NEGLIGIBLE_ODDS = 1e-4


@compiled_allocating
def branch(
    means: Floats,
    covariances: Floats,
    seen: Floats,
    sensor: Floats,
    detections: Floats,
    background: Floats,
    jump_chances: Floats,
    jumps: Floats,
) -> tuple[Ints, Ints, Floats, Floats, Floats]:
    """Each track's branches: first that it was missed, then one for each jump to a detection.

    `seen` is each track's chance of being detected, and `background` the density of detections
    that come from no known track. Returns where each track's branches start and, for each branch,
    its detection (-1 if missed), its weight, and its mean and covariance.
    """
    count, size = means.shape
    cross = np.zeros(size)
    near = np.ones((count, len(jumps) * len(detections)), np.bool_)
    room = count + near.size
    for track in range(count):
        for axis in range(2):
            shift, variance = kalman.innovate(
                means[track], covariances[track], sensor[axis], 0.0, cross
            )
            for jump in range(len(jumps)):
                _, added = kalman.innovate(means[track], jumps[jump], sensor[axis], 0.0, cross)
                reach = GATE * (variance + added + 1)
                for k in range(len(detections)):
                    option = jump * len(detections) + k
                    if near[track, option] and (detections[k, axis] + shift) ** 2 > reach:
                        near[track, option] = False
                        room -= 1

    starts, used, weights = np.zeros(count + 1, np.int64), np.zeros(room, np.int64), np.zeros(room)
    new_means, new_covariances = np.zeros((room, size)), np.zeros((room, size, size))
    made = 0
    for track in range(count):
        for option in range(-1, near.shape[1]):
            if option >= 0 and not near[track, option]:
                continue
            jump, k = divmod(option, len(detections)) if option >= 0 else (0, -1)
            mean, covariance = new_means[made], new_covariances[made]
            for i in range(size):
                mean[i] = means[track, i]
                for j in range(size):
                    covariance[i, j] = covariances[track, i, j] + jumps[jump, i, j]
            weight = 1 - seen[track]
            if k >= 0:
                weight = jump_chances[jump] * seen[track] / background[k]
                for axis in range(2):
                    residual, variance = kalman.innovate(
                        mean, covariance, sensor[axis], detections[k, axis], cross
                    )
                    kalman.update(mean, covariance, cross, residual, variance + 1)
                    weight *= math.exp(kalman.log_density(residual, variance + 1))
            if weight >= NEGLIGIBLE_ODDS * (1 - seen[track]):
                used[made], weights[made] = k, weight
                made += 1
        starts[track + 1] = made
    return starts, used[:made], weights[:made], new_means[:made], new_covariances[:made]


@compiled_allocating
def choose(
    members: Ints,
    offsets: Ints,
    ancestors: Ints,
    starts: Ints,
    used: Ints,
    weights: Floats,
    alive: Bools,
    uniforms: Floats,
) -> tuple[Ints, Ints, Ints, Floats]:
    """Let each particle's tracks, oldest first, draw a branch whose detection is still free.

    Particle p holds the tracks `members[offsets[p]:offsets[p + 1]]`. `alive` says which branches
    are worth keeping, and then the same for the new track that each free detection starts.
    Returns the new members and offsets, which of those branches and new tracks they index, and
    each particle's log weight.
    """
    branches = len(used)
    detections = len(alive) - branches
    new_members = np.empty(len(uniforms) + len(ancestors) * detections, np.int64)
    new_offsets, log_weights = np.zeros(len(ancestors) + 1, np.int64), np.zeros(len(ancestors))
    taken_by = np.zeros(detections + 1, np.int64)  # A miss, as -1, indexes the spare last entry.
    made = drawn = 0
    for particle, ancestor in enumerate(ancestors):
        mark, product = particle + 1, 1.0
        for place in range(offsets[ancestor], offsets[ancestor + 1]):
            first, end = starts[members[place]], starts[members[place] + 1]
            total = 0.0
            for option in range(first, end):
                if taken_by[used[option]] != mark:
                    total += weights[option]
            chosen, left = first, uniforms[drawn] * total
            drawn += 1
            for option in range(first + 1, end):
                if left >= 0 and taken_by[used[option]] != mark:
                    left -= weights[option]
                    if left < 0:
                        chosen, taken_by[used[option]] = option, mark
            product *= total
            if not 1e-100 < product < 1e100:  # One logarithm serves many tracks.
                log_weights[particle] += math.log(product)
                product = 1.0
            if alive[chosen]:
                new_members[made] = chosen
                made += 1
        for k in range(detections):
            if taken_by[k] != mark and alive[branches + k]:
                new_members[made] = branches + k
                made += 1
        log_weights[particle] += math.log(product)
        new_offsets[mark] = made

    kept, places = np.zeros(len(alive), np.int64), np.zeros(len(alive), np.int64)
    count = 0
    for place in range(made):
        if places[new_members[place]] == 0:
            kept[count] = new_members[place]
            count += 1
            places[new_members[place]] = count
        new_members[place] = places[new_members[place]] - 1
    return new_members[:made], new_offsets, kept[:count], log_weights
