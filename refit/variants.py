"""Simulated variants of real logs, so that the fit meets what the logs alone lack.

A still log would teach that all movement is error, and a dense one nothing of sparse fixes.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from refit.tracks import REPORTED, Track

DOPPLER = ("speed_mps", "course_deg")
EXCERPT_S = 1500.0
BIAS_M = 0.6  # Most still logs' truth is their own median, which hides any constant error.


def variant(track: Track, rng: Generator) -> Track:
    start_s = rng.uniform(0, max(track.time_s[-1] - EXCERPT_S, 0))
    first = track.time_s.searchsorted(start_s)
    track = track[first : track.time_s.searchsorted(track.time_s[first] + EXCERPT_S)]
    if track.kind != "moving":
        track = replace(track, fix_m=track.fix_m + BIAS_M * _noise(rng, 1))
        if rng.random() < 0.45:
            path = rng.choice([drifting, swinging, walking])
            track = moved(track, path(track.time_s, rng), rng.random() < 0.75 or path is walking)
    if rng.random() < 0.15:
        sigma_m = np.exp(rng.uniform(-1, 2))
        track = replace(track, fix_m=track.fix_m + sigma_m * _noise(rng, len(track)))
    if rng.random() < 0.3:
        track = track.without(*DOPPLER)
    if rng.random() < 0.3:
        track = track.without(*(name for name in REPORTED if name not in DOPPLER))
    return track.thinned(np.exp(rng.uniform(0.7, 5))) if rng.random() < 0.35 else track


def moved(track: Track, path_m: np.ndarray, is_heard: bool) -> Track:
    """A still track carried along a path, with its real errors. Its speed may hide the motion."""
    velocity = np.gradient(path_m, track.time_s) if len(track) > 1 else 0 * path_m
    track = replace(
        track,
        fix_m=track.fix_m + path_m,
        truth_m=track.truth_m + path_m,
        true_speed_mps=abs(velocity),
    )
    if not is_heard:
        return track
    speed_mps, course_deg = (track.reported[name] for name in DOPPLER)
    angle = np.where(np.isnan(course_deg), 2.4 * track.time_s, np.radians(course_deg))
    heard = velocity + speed_mps * (np.sin(angle) + 1j * np.cos(angle))
    has_course = ~np.isnan(course_deg) | (abs(velocity) > 1)
    heard_deg = np.degrees(np.arctan2(heard.real, heard.imag)) % 360
    return track.reporting(speed_mps=abs(heard), course_deg=np.where(has_course, heard_deg, np.nan))


def drifting(time_s: np.ndarray, rng: Generator) -> np.ndarray:
    """At rest, and then dragging in a straight line."""
    velocity = rng.uniform(0.05, 0.5) * np.exp(2j * np.pi * rng.random())
    return velocity * np.maximum(time_s - rng.uniform(time_s[0], time_s[-1]), 0)


def swinging(time_s: np.ndarray, rng: Generator) -> np.ndarray:
    """Sheering about at the end of a cable, in a wind that veers slowly."""
    sheer = rng.uniform(0.1, 0.5) * np.sin(2 * np.pi * time_s / rng.uniform(80, 300))
    return rng.uniform(20, 50) * np.exp(1j * (sheer + np.sin(time_s / 900)))


def walking(time_s: np.ndarray, rng: Generator) -> np.ndarray:
    """Standing, walking or running for two minutes at a time, round a corner now and then."""
    seconds = np.arange(time_s[0], time_s[-1] + 3)
    count = len(seconds)
    turns = rng.normal(0, 0.04, count) + (rng.random(count) < 0.01) * rng.normal(0, 1.5, count)
    speed_mps = rng.choice([0, 1.3, 1.5, 3], count // 120 + 1).repeat(120)[:count]
    velocity = np.convolve(speed_mps * np.exp(1j * turns.cumsum()), np.ones(3) / 3, "same")
    return np.interp(time_s, seconds, velocity.cumsum())


def _noise(rng: Generator, count: int) -> np.ndarray:
    return rng.normal(size=count) + 1j * rng.normal(size=count)
