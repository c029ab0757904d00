"""Reading and replaying one simulated track as NMEA, CSV and GPX, and reading sensor logs."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import gpxpy
import numpy as np

from benchmarks.timing import Result, best_s, call
from streamuncertain.files import open_bytes
from streamuncertain.pipeline.driver import Driver, Log
from streamuncertain.times import iso_times
from streamuncertain_drivers.mqtt import Mqtt
from streamuncertain_drivers.nmea import Nmea
from streamuncertain_drivers.sensor import Sensor
from tests.nmea_text import gga, rmc

MIDNIGHT_S = 1_718_409_600
CONFIG = "sources: {gps: {driver: nmea}}\nalerts: {fast: {when: gps.speed > 20 kn}}"
SENSOR_LINES = {
    "columns": "{},{:.2f},40.5",
    "key=value": "{} Temperature: {:.2f} C, Humidity: 40.5 %",
    "JSON": '{{"time": {}, "temperature": {:.2f}, "humidity": 40.5}}',
}


def run(seed: int) -> Iterator[Result]:
    rng = np.random.default_rng(seed)
    sensor = Sensor(fields={"temperature": {"unit": "degC"}, "humidity": {"unit": "%"}})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (config := folder / "config.yaml").write_text(CONFIG)
        yield _fleet_table(folder / "fleet.csv", rng)
        for count in (8_000, 80_000):
            logs = _write_track(folder, 20 + rng.normal(0, 1e-4, count).cumsum())
            read = {kind: count / best_s(partial(_read, Nmea(), logs[kind])) for kind in logs}
            replay = {k: count / best_s(partial(call, "replay", config, logs[k]), 2) for k in logs}
            for kind in ("CSV", "GPX"):
                case = f"{count:,} fixes of {kind}"
                yield Result(f"read {case}", read[kind], "fixes/s", "NMEA", read["NMEA"])
                yield Result(f"replay {case}", replay[kind], "fixes/s", "NMEA", replay["NMEA"])
            peer = count / best_s(partial(gpxpy.parse, logs["GPX"].read_text()), 1)
            yield Result(f"read {count:,} fixes of GPX", read["GPX"], "fixes/s", "gpxpy", peer)

            for kind, line in SENSOR_LINES.items():
                values = enumerate(rng.normal(20, 1, count), MIDNIGHT_S)
                (log := folder / "sensor.log").write_text(
                    "\n".join(line.format(*v) for v in values)
                )
                rate = count / best_s(partial(_read, sensor, log))
                yield Result(f"read {count:,} sensor lines, {kind}", rate, "lines/s")


def _fleet_table(path: Path, rng: np.random.Generator, count: int = 400_000) -> Result:
    rows = (
        f"{MIDNIGHT_S + n / 100:.4f},v{n % 1000},{48 + north:.6f},{11 + east:.6f},8\n"
        for n, (north, east) in enumerate(rng.random((count, 2)).tolist())
    )
    path.write_text("time,device,lat,lon,accuracy\n" + "".join(rows))
    ours = best_s(partial(_read, Mqtt(broker="localhost", topic="vans/+"), path))
    peer = best_s(partial(np.loadtxt, path, "f8,U9,f8,f8,f8", delimiter=",", skiprows=1))
    case = f"read {count:,} fixes of 1,000 devices"
    return Result(case, count / ours, "fixes/s", "numpy.loadtxt", count / peer)


def _read(driver: Driver, path: Path) -> int:
    with open_bytes(path) as stream:
        return sum(map(len, driver.read_log(Log(path, stream, Counter()))))


def _write_track(folder: Path, minutes: np.ndarray) -> dict[str, Path]:
    logs = {kind: folder / f"track.{kind.lower()}" for kind in ("NMEA", "CSV", "GPX")}
    sentences = (gga(n, minutes=m) + rmc(n, minutes=m, knots="0.1") for n, m in enumerate(minutes))
    logs["NMEA"].write_bytes(b"".join(sentences))
    fixes = list(
        zip(iso_times(MIDNIGHT_S + np.arange(len(minutes))), 10 + minutes / 60, strict=True)
    )
    rows = (f"{time},{lat:.7f},-30.6666667,12,0.05,90,0.9,8\n" for time, lat in fixes)
    logs["CSV"].write_text("time,lat,lon,elevation,speed,course,hdop,sats\n" + "".join(rows))
    points = "".join(
        f'<trkpt lat="{lat:.7f}" lon="-30.6666667"><ele>12</ele><time>{time}</time>'
        "<course>90</course><speed>0.05</speed><sat>8</sat><hdop>0.9</hdop></trkpt>\n"
        for time, lat in fixes
    )
    logs["GPX"].write_text(f'<gpx version="1.0"><trk><trkseg>\n{points}</trkseg></trk></gpx>')
    return logs
