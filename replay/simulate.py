"""Writes the simulated logs of the anchor, walk, fleet, freezer, family and home configs.

Run it from the top of the checkout: python -m replay.simulate
"""

import gzip
import json
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pynmea2
from scipy.signal import lfilter

HERE = Path(__file__).parent
START_S = datetime(2026, 5, 1, tzinfo=UTC).timestamp()
KNOT_MPS = 1852 / 3600
ORIGIN = 50.154, -5.018


def degrees(place_m, origin=ORIGIN):
    """Latitude and longitude of places given in metres east and north of the origin."""
    east_m, north_m = np.moveaxis(np.asarray(place_m, dtype=float), -1, 0)
    stretch = np.cos(np.radians(origin[0]))
    return origin[0] + north_m / 111_230, origin[1] + east_m / (111_540 * stretch)


def gps_error_m(rng, count, sigma_m=2.0):
    """Drift over about 100 s, and now and then a reflection that fades in a quarter of a minute."""
    drift = lfilter([sigma_m * 0.141], [1, -0.99], rng.normal(size=(count, 2)), axis=0)
    jumps = rng.normal(0, 3 * sigma_m, (count, 2)) * (rng.random((count, 1)) < 1 / 600)
    return drift + lfilter([1], [1, -0.93], jumps, axis=0)


def nmea(rng, place_m, sigma_m=2.0, start_s=START_S):
    """What a 1 Hz receiver on this path sends: the text of one burst for each second."""
    velocity = np.gradient(place_m, axis=0) + rng.normal(0, 0.05, place_m.shape)
    lats, lons = degrees(place_m + gps_error_m(rng, len(place_m), sigma_m))
    bursts = []
    for second, (lat, lon, (east, north)) in enumerate(zip(lats, lons, velocity, strict=True)):
        moment = datetime.fromtimestamp(start_s + second, UTC)
        time, date = moment.strftime("%H%M%S.00 %d%m%y").split()
        where = [
            f"{int(lat):02}{lat % 1 * 60:07.4f}",
            "N",
            f"{int(-lon):03}{-lon % 1 * 60:07.4f}",
            "W",
        ]
        speed = f"{np.hypot(east, north) / KNOT_MPS:.2f}"
        course = f"{np.degrees(np.arctan2(east, north)) % 360:.0f}"
        rmc = pynmea2.RMC("GP", "RMC", [time, "A", *where, speed, course, date, "", "", "A"])
        gga = pynmea2.GGA("GP", "GGA", [time, *where, "1", "09", "1.0", "2", "M", "", "M", "", ""])
        bursts.append(f"{rmc}\r\n{gga}\r\n")
    return bursts


def anchor(rng):
    """On 40 m of cable she sheers, swings as the wind veers at 01:30, and drags from 02:40."""
    second = np.arange(165 * 60)
    veered_deg = np.interp(second, [90 * 60, 105 * 60], [0, 80])
    bearing = np.radians(200 + veered_deg + 12 * np.sin(second / 400) + 10 * np.sin(second / 25))
    range_m = 44.5 + np.sin(second / 170) + 0.2 * np.maximum(second - 160 * 60, 0)
    bursts = nmea(rng, range_m[:, None] * np.c_[np.sin(bearing), np.cos(bearing)])
    return "".join(bursts[: 70 * 60] + bursts[73 * 60 :])


def walk(rng):
    """Ten minutes at 1.4 m/s, with a run at 4 m/s from 05:00 to 06:00."""
    speed_mps = np.convolve(np.repeat([1.4, 4.0, 1.4], [302, 60, 242]), np.ones(5) / 5, "valid")
    heading = np.arange(600) / 150
    steps_m = speed_mps[:, None] * np.c_[np.sin(heading), np.cos(heading)]
    return "".join(nmea(rng, np.cumsum(steps_m, axis=0), sigma_m=3.0))


def town():
    roads = [
        ("High Street", "50", [(0, 0), (1500, 0), (3000, 0)]),
        ("Mill Lane", "30", [(1500, -600), (1500, 0), (1500, 600)]),
        ("Farm Track", None, [(3000, 0), (5000, 300)]),
    ]
    features = [
        {
            "type": "Feature",
            "properties": {"id": f"way/{number}", "name": name, "maxspeed": limit},
            "geometry": {
                "type": "LineString",
                "coordinates": np.column_stack(degrees(points)[::-1]).round(6).tolist(),
            },
        }
        for number, (name, limit, points) in enumerate(roads, start=1)
    ]
    lines = ",\n".join(map(json.dumps, features))
    return f'{{"type": "FeatureCollection", "features": [\n{lines}\n]}}\n'


def fleet(rng):
    """On High Street, one van keeps to 47 km/h; the other does 72 from 01:00 to 01:40."""
    speeds_kmh = {"van1": np.full(180, 47), "van2": np.repeat([45, 72, 45], [64, 40, 84])}
    speeds_kmh["van2"] = np.convolve(speeds_kmh["van2"], np.ones(9) / 9, "valid")
    rows = []
    for van, speed_kmh in speeds_kmh.items():
        place_m = np.c_[50 + np.cumsum(speed_kmh / 3.6), np.zeros(180)] + gps_error_m(rng, 180)
        for second, lat, lon in list(zip(range(180), *degrees(place_m), strict=True))[::2]:
            time = datetime.fromtimestamp(START_S + second, UTC).strftime("%FT%TZ")
            speed_mps = speed_kmh[second] / 3.6 + rng.normal(0, 0.2)
            rows.append(f"{time},{van},{lat:.6f},{lon:.6f},{speed_mps:.1f},90,8\n")
    return "time,device,lat,lon,speed_mps,course,accuracy\n" + "".join(sorted(rows))


def freezer(rng):
    """The door is open at 00:20, the probe resets at 00:40, and the power fails at 01:00."""
    minute = np.arange(0, 120, 1 / 6)
    door = 11 * np.exp(-(((minute - 21) / 1.2) ** 2))
    truth = -19 + np.sin(minute / 5) + door + 0.3 * np.maximum(minute - 60, 0)
    readings = np.round((truth + rng.normal(0, 0.1, len(minute))) * 16) / 16
    readings[240:242] = -127, 85
    times = (datetime.fromtimestamp(START_S + round(60 * each), UTC) for each in minute)
    rows = (f"{time:%FT%TZ},{value:.2f}\n" for time, value in zip(times, readings, strict=True))
    return "time,temperature\n" + "".join(rows)


PLACES_M = {"Home": (0, 0), "School": (4000, 0), "Station": (-2500, 0)}


def places():
    features = [
        {
            "type": "Feature",
            "properties": {"name": name},
            "geometry": {
                "type": "Polygon",
                "coordinates": [np.column_stack(degrees(ring)[::-1]).round(6).tolist()],
            },
        }
        for name, centre_m in PLACES_M.items()
        for ring in [centre_m + 100 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)])]
    ]
    lines = ",\n".join(map(json.dumps, features))
    return f'{{"type": "FeatureCollection", "features": [\n{lines}\n]}}\n'


def family(rng):
    """Anna cycles home from school at 15:00 UTC. Ben stays at the station until 22:50 UTC."""
    journeys = {"anna": (15 * 3600, 4000, 5.0), "ben": (22 * 3600 + 3000, -2500, 10.0)}
    rows = []
    for name, (leaves_s, from_m, speed_mps) in journeys.items():
        arrives_s = leaves_s + abs(from_m) / speed_mps
        resting, moving = np.arange(14 * 3600, 86_400, 900), np.arange(leaves_s, arrives_s + 60, 15)
        for second in np.union1d(resting, moving):
            is_moving, accuracy_m = leaves_s < second < arrives_s, rng.choice([8, 12, 20])
            east_m = np.interp(second, [leaves_s, arrives_s], [from_m, 0])
            lat, lon = degrees(rng.normal([east_m, 0], accuracy_m / 1.5))
            speed = is_moving * (speed_mps + rng.normal(0, 0.3))
            time = datetime.fromtimestamp(START_S + second, UTC).strftime("%FT%TZ")
            course = 270 if from_m > 0 else 90
            rows.append(f"{time},{name},{lat:.6f},{lon:.6f},{speed:.1f},{course},{accuracy_m}\n")
    return "time,device,lat,lon,speed_mps,course,accuracy\n" + "".join(sorted(rows))


def home(rng):
    """The door is open briefly at 01:00, and for 6 min at 02:00. The power fails at 05:00."""
    minute = np.arange(0, 9 * 60, 5)
    door = 2 * np.exp(-(((minute - 126) / 6) ** 2))
    truth = -19 + 0.5 * np.sin(minute / 9) + door + 0.05 * np.maximum(minute - 300, 0)
    readings = [
        (60 * each, "freezer", {"temperature": round(value, 1)})
        for each, value in zip(minute, truth + rng.normal(0, 0.1, len(minute)), strict=True)
    ]
    contacts = [
        (second, "freezer_door", {"battery": 80, "contact": number % 2 == 0})
        for number, second in enumerate([0, 3600, 3630, 7200, 7560])
    ]
    return [
        "".join(
            f"{START_S + at:.0f} zigbee2mqtt/{name} {json.dumps(said)}\n" for at, name, said in log
        )
        for log in (readings, contacts)
    ]


if __name__ == "__main__":
    for name, simulate in {"anchor": anchor, "walk": walk}.items():
        text = simulate(np.random.default_rng(0))
        (HERE / f"{name}.nmea.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
    for name, simulate in {"fleet": fleet, "freezer": freezer, "family": family}.items():
        (HERE / f"{name}.csv").write_text(simulate(np.random.default_rng(0)))
    (HERE.parent / "configs" / "town.geojson").write_text(town())
    (HERE.parent / "configs" / "places.geojson").write_text(places())
    for name, text in zip(("freezer", "door"), home(np.random.default_rng(0)), strict=True):
        (HERE / f"home-{name}.txt").write_text(text)
