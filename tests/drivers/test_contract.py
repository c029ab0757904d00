"""Every format gives the same readings whole, cut at random, live and from a file."""

import io
import json
import math
import random
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from streamuncertain.engine.intake import Intake, Packet
from streamuncertain.pipeline.driver import Driver, Log
from streamuncertain.pipeline.rows import concatenate
from streamuncertain_drivers.ld2450 import Ld2450
from streamuncertain_drivers.mqtt import Mqtt
from streamuncertain_drivers.nmea import Nmea
from streamuncertain_drivers.sensor import Sensor
from tests.nmea_text import gga, rmc
from tests.radar import frame

START_S = 1_718_409_600
STEPS = range(6)
FIELDS = {"temperature": {"unit": "degC"}, "humidity": {"unit": "%"}}
SENSOR = Sensor(fields=FIELDS, interval="1 s")
CLIMATE = {"temperature": [4 + n for n in STEPS], "humidity": [0.8] * len(STEPS)}
TRACK = {"lat": [10 + n / 60 for n in STEPS]}


class Format(NamedTuple):
    driver: Driver
    pieces: list
    """What the device sends, a second apart."""
    wanted: dict
    is_live: bool = True
    topic: str = ""

    def sent(self):
        return [piece.encode() if isinstance(piece, str) else piece for piece in self.pieces]

    def saved(self):
        if not self.topic:
            return b"".join(self.sent())
        lines = (f"{START_S + n} {self.topic} {piece}\n" for n, piece in enumerate(self.pieces))
        return "".join(lines).encode()


def printed(line, header=""):
    return Format(SENSOR, [header, *(line.format(4 + n) for n in STEPS)], CLIMATE)


FORMATS = {
    "NMEA": Format(Nmea(), [gga(n, minutes=n) + rmc(n, minutes=n) for n in STEPS], TRACK),
    "LD2450": Format(Ld2450(), [frame((1, n)) for n in STEPS], {"y1_m": list(STEPS)}),
    "columns": printed("{},80\r\n"),
    "columns under a header": printed("80,{}\r\n", "Booting\r\nhumidity,temperature\r\n"),
    "columns with a time": printed("12:00:0{0};80;{0}\r", "time;humidity;temperature\r"),
    "columns in a serial monitor": printed("12:00:0{0} -> {0} 80\n"),
    "labels": printed("Humidity: 80 %\nTemperature: {} °C\n"),
    "JSON lines": printed('{{"rh": 80, "bme": {{"temp": {}}}}}\n'),
    "MQTT": Format(
        Mqtt(broker="localhost", topic="vans/+", position=True, fields=FIELDS),
        [
            json.dumps({"lat": 10 + n / 60, "lon": 5, "temperature": 4 + n, "humidity": 80})
            for n in STEPS
        ],
        CLIMATE | TRACK,
        topic="vans/7",
    ),
    "CSV": Format(
        Nmea(),
        ["note,time,lat,lon\n", *(f'"a,\nø",{START_S + n},{10 + n / 60},5\n' for n in STEPS)],
        TRACK,
        is_live=False,
    ),
    "GPX": Format(
        Nmea(interval="1 s"),
        ["<gpx>", *(f'<trkpt lat="{10 + n / 60}" lon="5"/>\n' for n in STEPS), "</gpx>"],
        TRACK,
        is_live=False,
    ),
}


def as_log(content):
    return Log(Path("saved.log"), io.BufferedReader(io.BytesIO(content)), Counter())


def cut(content, rng):
    start = 0
    while start < len(content):
        yield content[start : (start := start + rng.choice([1, 2, 7, 80]))]


def decode(decoder, timed_pieces, topic=""):
    taken = []
    for piece, arrival_s in timed_pieces:
        decoder.feed(piece, arrival_s, topic)
        taken.append(decoder.take())
    decoder.finish()
    return concatenate(list(filter(None, [*taken, decoder.take()])))


@pytest.mark.parametrize("name", FORMATS)
def test_the_same_readings_whole_cut_live_and_from_a_file(name):
    form, rng = FORMATS[name], random.Random(1)
    driver, content = form.driver, form.saved()
    from_file = concatenate(list(driver.read_log(as_log(content))))
    for column, values in form.wanted.items():
        assert from_file.columns[column] == pytest.approx(values)

    for pieces in ([content], *(cut(content, rng) for _ in range(5))):
        got = decode(driver.log_decoder(as_log(content)), ((piece, math.nan) for piece in pieces))
        np.testing.assert_equal((got.time_s, got.columns), (from_file.time_s, from_file.columns))

    if form.is_live:
        packets = [
            (piece, START_S + second)
            for second, sent in enumerate(form.sent())
            for piece in ([sent] if form.topic else cut(sent, rng))
        ]
        live = decode(driver.decoder(), packets, form.topic)
        np.testing.assert_equal((live.columns, live.device), (from_file.columns, from_file.device))


def test_a_header_is_followed_live_even_as_the_first_line_and_when_it_changes():
    decoder = SENSOR.decoder()
    decoder.connected()
    decoder.feed(b"humidity,temperature\n80,4\ntemperature,humidity\n5,70\n", 0.0)
    assert decoder.take().columns["temperature"].tolist() == [4, 5]


@pytest.mark.parametrize(
    ("line", "after_s", "is_kept"),
    [(b"4,80\n", 0.1, False), (b"4,80\n", 3600, True), (b'{"temp": 4, "rh": 80}\n', 0.1, True)],
)
def test_a_first_line_is_kept_when_it_cannot_be_the_end_of_another(line, after_s, is_kept):
    pieces = (Packet(1 + after_s, "data", "s", piece) for piece in (line[:2], line[2:]))
    [arrivals] = Intake({"s": SENSOR}, 0.0, 0.0).take([Packet(1.0, "connected", "s"), *pieces])
    assert ("s" in arrivals.readings) == is_kept


def test_what_a_live_decoders_parts_reject_is_counted():
    intake = Intake({"gps": Nmea()}, 0.0, 0.0)
    [arrivals] = intake.take([Packet(1.0, "data", "gps", rmc(0).replace(b"N", b"S"))])
    assert arrivals.rejected["gps"] == {"bad checksum": 1}
