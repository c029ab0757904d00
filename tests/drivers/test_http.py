"""The HTTP driver, with requests as each app's source or documentation has them."""

import io
import json
import logging
import math
from collections import Counter
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import pytest
import trio
import trio.testing
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

import streamuncertain_drivers.http as driver
from streamuncertain.errors import InputError
from streamuncertain.pipeline.driver import Log
from streamuncertain.transports import http_server
from streamuncertain_drivers.http import Http, reports
from tests.conftest import free_port
from tests.devices import Ear, listening_to, until

TIME_S, ISO_TIME = 1_718_452_800, "2024-06-15T12:00:00.000Z"
TOKEN = "t0ken-of-the-tests"
FIX = "/?id=van7&lat=59.9&lon=10.7"

TRACCAR_JSON = {
    "location": {
        "timestamp": ISO_TIME,
        "coords": {"latitude": 59.9, "longitude": 10.7, "accuracy": 8, "speed": 10, "heading": 90},
        "is_moving": True,
        "odometer": 0,
        "event": "motionchange",
        "battery": {"level": 0.8, "is_charging": False},
        "activity": {"type": "in_vehicle"},
        "extras": {},
        "_": f"&id=van7&lat=59.9&lon=10.7&timestamp={ISO_TIME}&",
    },
    "device_id": "van7",
}
OWNTRACKS = {"_type": "location", "tid": "v7", "tst": TIME_S, "created_at": TIME_S + 9, "batt": 80}
OWNTRACKS |= {"lat": 59.9, "lon": 10.7, "acc": 8, "vac": 3, "vel": 36, "cog": 90, "conn": "m"}
TRACCAR_QUERY = (
    f"id=van7&timestamp={TIME_S}&lat=59.9&lon=10.7&speed=19.43844&bearing=90.0&altitude=20.0"
    "&accuracy=8.0&batt=80.0&charge=true"
)

# Each is the same fix: 8 m accurate, at 10 m/s towards the east. All but OsmAnd's have a battery.
APPS = {
    "OsmAnd": {
        "method": "GET",
        "url": f"/?id=van7&lat=59.9&lon=10.7&timestamp={TIME_S}000&hdop=8.0&altitude=20.0"
        "&speed=10.0&bearing=90.0&batt=80",
    },
    "Traccar Client 8": {"url": f"/?{TRACCAR_QUERY}"},
    "Traccar's form": {"content": TRACCAR_QUERY},
    "Traccar's other names": {
        "url": "/?deviceid=van7&location=59.9,10.7&timestamp=2024-06-15%2012:00:00&speed=19.43844"
        "&heading=90&accuracy=8&hdop=0.8&batt=80&valid=true&wifi=00:11:22:33:44:55,-70"
    },
    "Traccar Client 9": {"json": TRACCAR_JSON},
    "Traccar Client 9, in a batch": {
        "json": TRACCAR_JSON | {"location": [TRACCAR_JSON["location"]]}
    },
    "OwnTracks, by headers": {
        "url": "/pub",
        "json": OWNTRACKS,
        "headers": {"X-Limit-U": "ann", "X-Limit-D": "phone"},
    },
    "OwnTracks, by topic": {"url": "/pub", "json": OWNTRACKS | {"topic": "owntracks/ann/phone"}},
    "OwnTracks, by query": {"url": "/pub?u=ann&d=phone", "json": OWNTRACKS},
    "GPSLogger's %ALL": {
        "method": "GET",
        "url": "/log?lat=59.9&lon=10.7&sat=9&desc=&alt=20.0&acc=8.0&dir=90.0&prov=gps&spd_kph=36.0"
        f"&spd=10.0&timestamp={TIME_S}&timeoffset=2024-06-15T14%3A00%3A00.000%2B02%3A00"
        "&time=2024-06-15T12%3A00%3A00.000Z&starttimestamp=1718450000&date=2024-06-15&batt=80.0"
        "&ischarging=false&aid=a1&ser=van7&act=&filename=20240615&profile=Default+Profile"
        "&hdop=&vdop=&pdop=&dist=120&",
    },
    "GPSLogger, as set up for Home Assistant": {
        "content": "latitude=59.9&longitude=10.7&device=van7&accuracy=8.0&batt=80.0&speed=10.0"
        f"&direction=90.0&altitude=20.0&provider=gps&activity=&time={ISO_TIME}"
    },
    "plain JSON": {
        "method": "PUT",
        "url": "/van7",
        "json": {"lat": 59.9, "lng": 10.7, "accuracy": 8, "speed": 10, "course": 90}
        | {"time": ISO_TIME, "batt": 80},
    },
}


class Served:
    def __init__(self, source, ear, client):
        self.source, self.ear, self.client = source, ear, client

    async def ask(self, url="/", method="POST", **request):
        return await self.client.request(method, url, **request)

    async def connect(self):
        return await trio.open_tcp_stream("127.0.0.1", self.client.base_url.port)

    def readings(self):
        return self.ear.decoded_by(self.source)


@asynccontextmanager
async def serving(**settings):
    source = Http(listen=free_port(), **settings)
    options = {"base_url": f"http://{source.address}", "trust_env": False, "verify": False}
    async with listening_to(source) as ear, httpx.AsyncClient(**options, timeout=60) as client:
        yield Served(source, ear, client)


@pytest.mark.parametrize("app", APPS)
async def test_each_app_gives_the_same_fix(app):
    async with serving(position=True, fields={"batt": {"unit": "%"}}) as server:
        response = await server.ask(**APPS[app])
    is_owntracks, fix = "OwnTracks" in app, server.readings()
    assert (response.status_code, response.text) == (200, "[]" if is_owntracks else "")
    assert (list(fix.device), fix.time_s) == (["ann/phone" if is_owntracks else "van7"], [TIME_S])
    wanted = {"lat": 59.9, "lon": 10.7, "speed_mps": 10, "course_deg": 90, "accuracy_m": 8}
    wanted["batt"] = 0.8
    assert {name: fix.columns[name].item() for name in wanted} == pytest.approx(wanted)


async def test_a_stated_speed_unit_replaces_the_protocols_knots():
    async with serving(speed_unit="km/h") as server:
        await server.ask(f"{FIX}&speed=36")
    assert server.readings().columns["speed_mps"] == pytest.approx([10])


async def test_gpslogger_with_traccars_url_is_not_taken_to_send_knots(caplog):
    reports._warn_of_speed.cache_clear()
    async with serving() as server:
        for speed in ("speed=10", "spd=10"):
            await server.ask(f"{FIX}&{speed}", headers={"User-Agent": "okhttp/4.12.0"})
    assert server.readings().columns["speed_mps"] == pytest.approx([math.nan, 10], nan_ok=True)
    assert "spd=%SPD" in caplog.text


async def test_what_traccar_client_does_not_know_is_missing():
    coords = {"latitude": 59.9, "longitude": 10.7, "speed": -1, "heading": -1}
    location = {"coords": coords, "battery": {"level": -1}}
    async with serving(position=True, fields={"batt": {}}) as server:
        await server.ask(json={"location": location, "device_id": 7})
    columns = server.readings().columns
    assert all(math.isnan(columns[name].item()) for name in ("speed_mps", "course_deg", "batt"))


async def test_readings_come_by_key_path_in_a_list_or_bare():
    async with serving(fields={"level": {"key": "tank.level"}}) as server:
        await server.ask(json=[{"id": n, "tank": {"level": n}} for n in (1, 2)])
        await server.ask("/shed/east", content="3")
    readings = server.readings()
    assert list(readings.device) == ["1", "2", "shed/east"]
    assert readings.columns["level"].tolist() == [1, 2, 3]


async def test_a_senml_pack_is_one_report_so_its_base_unit_holds():
    pack = [{"bu": "cm", "n": "rim", "v": 200}, {"n": "level", "v": 150}]
    async with serving(fields={"level": {"unit": "m"}}) as server:
        await server.ask("/?id=tank", json=pack)
    readings = server.readings()
    assert (list(readings.device), readings.columns["level"].tolist()) == (["tank"], [1.5])


@pytest.mark.parametrize(
    "request_",
    [
        {"url": "/?id=van7&lat=59.9&lon=10.7&valid=false"},
        {"json": OWNTRACKS | {"_type": "waypoint"}},
        {"content": "", "headers": {"X-Limit-D": "phone"}},
    ],
)
async def test_a_report_with_no_fix_succeeds_so_that_the_apps_queue_moves_on(request_):
    async with serving() as server:
        assert (await server.ask(**request_)).status_code == 200
    readings = server.readings()
    assert not readings or math.isnan(readings.columns["lat"].item())


async def test_success_waits_until_the_report_is_safe(nursery, monkeypatch):
    statuses = []

    async def report():
        statuses.append((await server.ask(FIX)).status_code)

    async with serving() as server:
        server.ear.saving = trio.Event()
        nursery.start_soon(report)
        await until(lambda: server.ear.messages)
        monkeypatch.setattr(driver, "SAVING_S", 0.05)
        await report()
        assert statuses == [503]
        server.ear.saving.set()
        await until(lambda: statuses == [503, 200])


@pytest.mark.parametrize(
    "request_",
    [
        {"url": f"{FIX}&Token={TOKEN}"},
        {"url": f"/{TOKEN}{FIX}"},
        {"url": FIX, "auth": ("ann", TOKEN)},
        {"url": FIX, "headers": {"Authorization": f"Bearer {TOKEN}", "Host": "boat.example"}},
        {"url": f"/{TOKEN}/van7", "json": {"lat": 59.9, "lon": 10.7, "url": f"/{TOKEN}/van7"}},
    ],
)
async def test_a_token_is_taken_as_each_app_can_send_it_and_goes_no_further(request_):
    async with serving(token=TOKEN) as server:
        assert (await server.ask(**request_)).status_code == 200
    assert list(server.readings().device) == ["van7"]
    assert TOKEN not in f"{server.ear.messages} {server.ear.where} {server.source!r}"


async def test_a_wrong_token_is_refused_and_warned_of_once_without_being_shown(caplog):
    caplog.set_level(logging.DEBUG, "streamuncertain")
    async with serving(token=TOKEN) as server:
        for url in (FIX, f"{FIX}&token={TOKEN}x", f"/{TOKEN[:-1]}{FIX}", f"{FIX}&token=%FF"):
            assert (await server.ask(url)).status_code == 401
    assert not server.ear.messages
    assert caplog.text.count("token is missing or wrong") == 1 and "t0ken" not in caplog.text


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({"url": FIX, "headers": {"Origin": "https://example.org"}}, 403),
        ({"url": FIX, "headers": {"Sec-Fetch-Site": "cross-site"}}, 403),
        ({"url": FIX, "headers": {"Host": "example.org"}}, 403),
        ({"url": FIX, "headers": {"X-Forwarded-For": "192.0.2.1"}}, 403),
        ({"url": FIX, "method": "HEAD"}, 405),
        ({"url": "/?lat=59.9&lon=10.7"}, 400),
        ({"url": "/?id=a%0Ab&lat=59.9&lon=10.7"}, 400),
        ({"url": FIX, "content": '{"lat": '}, 400),
        ({"url": FIX, "content": "[" * 60_000}, 400),
        ({"url": FIX, "content": "[1]"}, 400),
        ({"url": FIX, "json": {}, "headers": {"Connection": "Upgrade", "Upgrade": "h2c"}}, 400),
        ({"url": FIX, "content": bytes(1_000_000)}, 413),
        ({"url": FIX, "content": "a=" + "ø" * 30_000}, 413),
        ({"url": FIX, "headers": {"Cookie": "a" * 60_000}}, 431),
    ],
)
async def test_a_bad_request_is_refused_and_the_next_is_served(request_, status):
    async with serving() as server:
        assert (await server.ask(**request_)).status_code == status
        assert not server.ear.messages
        assert (await server.ask(FIX)).status_code == 200


async def test_what_is_not_http_is_told_so():
    async with serving() as server, await server.connect() as stream:
        await stream.send_all(b"\x16\x03\x01\x02\x00\x01")  # The start of TLS.
        assert b"https:// needs a proxy" in await stream.receive_some()


async def test_requests_may_come_in_pieces_in_chunks_and_one_behind_another():
    fix = b'{"lat": 59.9, "lon": 10.7}'
    async with serving() as server, await server.connect() as stream:
        await stream.send_all(b"POST /a HTTP/1.1\r\nExpect: 100-continue\r\n")
        await stream.send_all(b"Transfer-Encoding: chunked\r\n\r\n")
        assert await stream.receive_some() == b"HTTP/1.1 100 Continue\r\n\r\n"
        rest = b"%x\r\n%s\r\n0\r\n\r\nGET /b?lat=1&lon=2 HTTP/1.0\r\n\r\n" % (len(fix), fix)
        await stream.send_all(rest)
        assert b"".join([data async for data in stream]).count(b"200 OK") == 2
    assert list(server.readings().device) == ["a", "b"]


async def test_the_rate_is_limited_and_recovers(mock_clock):
    limit = http_server.RateLimit(100)
    limit.check(100)
    with pytest.raises(http_server.Refused) as refusal:
        limit.check(1)
    assert refusal.value.response.status == 429
    mock_clock.jump(0.5)
    limit.check(50)


async def test_idle_connections_make_room_for_a_device(monkeypatch):
    monkeypatch.setattr(http_server, "MOST_CONNECTIONS", 2)
    async with serving() as server, await server.connect() as first, await server.connect():
        await trio.testing.wait_all_tasks_blocked(0.001)
        assert (await server.ask(FIX)).status_code == 200
        assert await first.receive_some() == b""


async def test_a_port_that_is_taken_says_what_to_do():
    async with serving() as server:
        with pytest.raises(InputError, match="no other program"):
            await server.source.listen(Ear())


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"listen": "0.0.0.0:5055"}, "needs a token"),
        ({"listen": "[::]:5055"}, "needs a token"),
        ({"listen": "http://127.0.0.1:5055"}, "not an address"),
        ({"listen": "127.0.0.1"}, "not an address"),
        ({"token": "short"}, "at least 8"),
    ],
)
def test_unsafe_settings_are_refused_on_load(settings, complaint):
    with pytest.raises(ValidationError, match=complaint):
        Http(**settings)


keys = st.sampled_from(["location", "coords", "battery", "level", "_type", "topic", "id", "lat"])
scalars = st.none() | st.floats() | st.integers() | st.text(max_size=5)
contents = st.recursive(scalars, lambda inner: st.dictionaries(keys, inner) | st.lists(inner))


@given(st.binary() | contents.map(lambda content: json.dumps(content).encode()))
def test_any_body_is_read_or_refused(body):
    try:
        messages = reports.messages_in({}, body, has_speed_unit=False)
    except http_server.Refused as refusal:
        assert refusal.response.status == 400
        return
    decoder = Http().decoder()
    for message in messages:
        device = reports.device_of(message, {}, {}, ["van7"])
        decoder.feed(json.dumps(message).encode(), TIME_S, device)
    assert len(decoder.take() or ()) + decoder.rejected.total() >= len(messages)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("saved.log", f"{TIME_S + 5} van7 {json.dumps(TRACCAR_JSON)}\n"),
        ("all.csv", f"time,device,lat,lon\n{ISO_TIME},van7,59.9,10.7\n"),
        ("van7.gpx", f'<gpx><trkpt lat="59.9" lon="10.7"><time>{ISO_TIME}</time></trkpt></gpx>'),
    ],
)
def test_logs_replay(name, content):
    log = Log(Path(name), io.BufferedReader(io.BytesIO(content.encode())), Counter())
    [fix] = Http().read_log(log)
    assert (list(fix.device), fix.time_s, fix.columns["lat"]) == (["van7"], [TIME_S], [59.9])
