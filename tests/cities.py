"""Simulated vans in a flat city, and its sites. Places are metres east and north, as complex."""

import json

import numpy as np

from tests.pipelines import NOON_S

ORIGIN, DEGREE_M = (48.1, 11.5), (111_192, 74_481)
VANS = {"driver": "mqtt", "broker": "localhost", "topic": "home/+", "stale_after": "30 min"}
VISIT = {"when": "inside(s.position, sites)", "each": "sites"}


def lat_lon(place_m):
    return ORIGIN[0] + np.imag(place_m) / DEGREE_M[0], ORIGIN[1] + np.real(place_m) / DEGREE_M[1]


def fix(place_m, accuracy=5):
    lat, lon = lat_lon(place_m)
    return {"lat": round(lat, 7), "lon": round(lon, 7), "accuracy": accuracy}


def site(name, centre_m, radius_m=100):
    """An octagon."""
    lat, lon = lat_lon(centre_m + radius_m * np.exp(2j * np.pi * (np.arange(9) % 8 + 0.5) / 8))
    geometry = {"type": "Polygon", "coordinates": [np.c_[lon, lat].round(7).tolist()]}
    return {"type": "Feature", "properties": {"name": name}, "geometry": geometry}


def sites_file(folder, features, name="sites"):
    """As the `zones` of a config."""
    path = folder / f"{name}.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return {name: {"file": str(path)}}


def scattered(rng, count, side_m):
    return rng.uniform(0, side_m, count) + 1j * rng.uniform(0, side_m, count)


def drives(rng, vans, steps, side_m, step_s=10):
    """Each van's fixes, by step and van. They wander at about 10 m/s within the city."""
    heading = rng.uniform(0, 2 * np.pi, vans) + rng.normal(0, 0.3, (steps, vans)).cumsum(axis=0)
    way_m = (rng.normal(10, 2, vans) * step_s * np.exp(1j * heading)).cumsum(axis=0)
    free_m = scattered(rng, vans, side_m) + way_m
    east_m, north_m = (
        abs((part + side_m) % (2 * side_m) - side_m) + rng.normal(0, 4, part.shape)
        for part in (free_m.real, free_m.imag)
    )
    return east_m + 1j * north_m


def write_log(path, places_m, accuracy=8, step_s=10):
    """The vans speak in turn."""
    vans = places_m.shape[1]
    columns = np.array(np.broadcast_arrays(*lat_lon(places_m), accuracy)).reshape(3, -1).T.tolist()
    rows = (
        f"{NOON_S + row * step_s / vans:.4f},v{row % vans},{lat:.6f},{lon:.6f},{accuracy_m:g}\n"
        for row, (lat, lon, accuracy_m) in enumerate(columns)
    )
    path.write_text("time,device,lat,lon,accuracy\n" + "".join(rows))
    return path
