"""Each sink against a real receiver."""

import csv
import json
import logging
import os
import subprocess
import sys
import threading
import time
import wave
from email.utils import formatdate

import pytest
import trio
from click.testing import CliRunner
from pydantic import ValidationError

from benchmarks.receivers import WebServer, subscription
from streamuncertain.alerts.sinks import sound
from streamuncertain.alerts.sinks.apprise import Apprise
from streamuncertain.alerts.sinks.command import Command
from streamuncertain.alerts.sinks.console import Console, line
from streamuncertain.alerts.sinks.file import File
from streamuncertain.alerts.sinks.heartbeat import Heartbeat
from streamuncertain.alerts.sinks.mqtt import Mqtt
from streamuncertain.alerts.sinks.sink import Undelivered
from streamuncertain.alerts.sinks.sound import Sound
from streamuncertain.alerts.sinks.webhook import Webhook
from streamuncertain.delivery import delivery
from streamuncertain.delivery.delivery import open_delivery
from streamuncertain.delivery.outcome import Outcome
from streamuncertain.errors import InputError
from tests.alerts.notifying import AWKWARD, Plugged, event, eventually, send
from tests.conftest import free_port

ODD = event(device=AWKWARD, text=AWKWARD)


@pytest.fixture
def web():
    with WebServer() as server:
        yield server


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


async def test_the_console_prints_one_harmless_line(tmp_path, capsys):
    async with open_delivery({"out": Console()}, tmp_path / "state", {}, "json") as outbox:
        await outbox.commit(Outcome([ODD]))
    assert json.loads(capsys.readouterr().out) == ODD.as_json()
    assert line(ODD, "text").isprintable()
    assert json.loads(line(event(text="\x7f\x9b\u202e"), "json"))["message"] == "\x7f\x9b\u202e"


def test_an_output_that_nobody_reads_stops_neither_other_sinks_nor_the_exit(tmp_path):
    program = """if True:
        import pathlib, trio
        from streamuncertain.delivery import delivery
        from streamuncertain.alerts.event import Event
        from streamuncertain.delivery.outcome import Outcome
        from streamuncertain.alerts.sinks.console import Console
        from streamuncertain.alerts.sinks.file import File

        async def main():
            sinks = {"out": Console(), "log": File(path="log")}
            async with delivery.open_delivery(sinks, pathlib.Path("state"), {}, "text") as outbox:
                long = Event("1", 0, "drag", "firing", "info", 1, "gps", "x" * 2**21)
                await outbox.commit(Outcome([long]))
                while not pathlib.Path("log").exists():
                    await trio.sleep(0.01)

        delivery.DRAIN_S = 0.2
        trio.run(main)
        """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, **pipes) as process:
        assert process.wait(60) == 0
        assert b"out: 1 undelivered event(s) will be sent" in process.stderr.read()


async def test_a_closed_output_is_a_final_refusal(monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as output, pytest.raises(Undelivered, match="nothing is") as failure:  # noqa: PTH123
        monkeypatch.setattr(sys, "stdout", output)
        await send(Console(), event())
    assert failure.value.attempts == 1


async def test_a_file_takes_json_lines_after_a_torn_one(tmp_path):
    (path := tmp_path / "events.jsonl").write_text('{"id": "cut sh')
    await send(File(path=path), ODD, event())
    whole = [json.loads(text) for text in path.read_text().split("\n")[1:-1]]
    assert whole == [ODD.as_json(), event().as_json()]


async def test_a_csv_file_holds_no_formula(tmp_path):
    await send(File(path=(path := tmp_path / "new" / "events.CSV")), ODD, event())
    with path.open(newline="") as file:
        odd, plain = csv.DictReader(file)
    assert odd["device"] == "'" + AWKWARD.replace("\ud800", r"\ud800")
    assert (plain["device"], plain["probability"]) == ("gps", "0.97")


async def test_a_webhook_posts_the_event_with_its_headers(web):
    await send(Webhook(url=f"{web.url}/a?b=c", headers={"Authorization": "Bearer x\n"}), ODD, ODD)
    assert web.taken == [ODD.as_json()] * 2
    first, second = web.requests
    assert (first.path, first.headers["Authorization"]) == ("/a?b=c", "Bearer x")
    assert first is second  # One connection serves a backlog.


@pytest.mark.parametrize(
    ("status", "is_final"), [(500, False), (429, False), (408, False), (404, True), (302, True)]
)
async def test_a_webhook_tells_refusals_from_outages(web, status, is_final):
    web.answer = lambda: (status, {})
    with pytest.raises(Undelivered, match=str(status)) as failure:
        await send(Webhook(url=web.url), event())
    assert (failure.value.attempts == 1) == is_final


@pytest.mark.parametrize(("header", "wait_s"), [("600", 600), ("date", 600), ("soon", 0)])
async def test_retry_after_is_read_as_seconds_or_a_date(web, header, wait_s):
    header = header.replace("date", formatdate(time.time() + 600, usegmt=True))
    web.answer = lambda: (503, {"Retry-After": header})
    with pytest.raises(Undelivered) as failure:
        await send(Webhook(url=web.url), event())
    assert failure.value.retry_after_s == pytest.approx(wait_s, abs=60)


async def test_servers_that_hang_fail_or_are_absent_get_their_backlog(tmp_path, web, caplog):
    caplog.set_level(logging.DEBUG)
    port, release = free_port(), threading.Event()
    events = [event(f"rule{n}") for n in range(5)]
    expected = [each.as_json() for each in events]
    with WebServer() as hanging, WebServer() as failing:
        hanging.answer = lambda: (release.wait(60) and 200, {})
        failing.answer = lambda: (200 if release.is_set() else 500, {})
        urls = [hanging.url, failing.url, f"http://127.0.0.1:{port}", web.url]
        sinks = {f"s{n}": Webhook(url=f"{url}/t0ken?k=t0ken") for n, url in enumerate(urls)}
        async with open_delivery(sinks, tmp_path / "state", {}, "text") as outbox:
            await outbox.commit(Outcome(events))
            await eventually(lambda: web.taken == expected and "500" in caplog.text)
            await eventually(lambda: "s2: Connection refused" in caplog.text)
            assert hanging.taken == failing.taken == []
            assert not any(b"t0ken" in path.read_bytes() for path in tmp_path.iterdir())
            release.set()
            with WebServer(port) as returned:
                for server in (hanging, failing, returned):
                    await eventually(lambda server=server: server.taken == expected)
    assert "t0ken" not in caplog.text


async def test_a_heartbeat_beats_only_while_the_pipeline_commits(tmp_path, web, monkeypatch):
    monkeypatch.setattr(delivery, "TICK_S", 0.01)
    sinks = {"switch": Heartbeat(url=web.url).model_copy(update={"every": 0.02})}
    async with open_delivery(sinks, tmp_path / "state", {}, "text") as outbox:
        await trio.sleep(0.1)
        assert not web.taken
        await outbox.commit(Outcome([event()]))
        await eventually(lambda: len(web.taken) >= 2)
        monkeypatch.setattr(delivery, "ALIVE_WITHIN_S", 0)
        count = len(web.taken)
        await trio.sleep(0.3)
    assert len(web.taken) <= count + 1
    assert {beat["alert"] for beat in web.taken} == {"pipeline.heartbeat"}


async def test_a_heartbeat_stops_for_a_lost_alert_until_that_is_acknowledged(
    tmp_path, web, monkeypatch
):
    async def refuse(event):
        raise Undelivered("not allowed", attempts=1)

    monkeypatch.setattr(delivery, "TICK_S", 0.05)
    sinks = {"switch": Heartbeat(url=web.url), "phone": Plugged(take=refuse)}
    async with open_delivery(sinks, tmp_path / "state", {}, "text") as outbox:
        monkeypatch.setattr(delivery, "ALIVE_WITHIN_S", 0)
        await outbox.commit(Outcome([event()]))
        await eventually(lambda: len(outbox.open_alerts()) == 2)
        monkeypatch.setattr(delivery, "ALIVE_WITHIN_S", 600)
        await trio.sleep(0.3)
        assert not web.taken
        outbox.acknowledge("pipeline.undelivered")
        await eventually(lambda: web.taken)


async def test_a_failed_beat_is_tried_again_before_the_next_is_due(tmp_path, web, monkeypatch):
    monkeypatch.setattr(delivery, "BEAT_AGAIN_S", 0.01)
    web.answer = lambda: (200 if len(web.requests) > 1 else 503, {})
    sinks = {"switch": Heartbeat(url=web.url, every="1 h")}
    async with open_delivery(sinks, tmp_path / "state", {}, "text") as outbox:
        await outbox.commit(Outcome())
        await eventually(lambda: web.taken)
    assert len(web.requests) == 2


async def test_mqtt_keeps_a_devices_name_to_one_level_of_the_topic(mosquitto):
    with subscription(mosquitto) as heard:
        await send(Mqtt(broker=f"127.0.0.1:{mosquitto}", topic="boat/{alert}/{device}"), ODD)
        await eventually(lambda: heard)
    [(topic, payload)] = heard
    assert payload == ODD.as_json()
    assert topic.startswith("boat/drag/%3D1%2B1") and topic.count("/") == 2


async def test_a_command_gets_text_as_text(tmp_path):
    script(tmp_path / "note", 'cat > in; printf "%s\\n" "$@" "$STREAMUNCERTAIN_DEVICE" > out')
    settings = {"command": ["./note", 5, "{device}", "{message}"]}
    odd = event(device=AWKWARD, text="--help")
    await send(Command.model_validate(settings, context={"folder": tmp_path}), odd)
    number, device, message, variable = (tmp_path / "out").read_text().splitlines()
    assert json.loads((tmp_path / "in").read_text()) == odd.as_json()
    assert (number, message) == ("5", " --help")
    assert device == variable and "$(touch pwned) `id` {} {device}" in device
    assert not (tmp_path / "pwned").exists()


@pytest.mark.parametrize(
    ("body", "attempts"), [("exit 1", 3), ("exit 75", float("inf")), ("exec sleep 60", 3)]
)
async def test_a_failing_command_is_tried_again(body, attempts):
    timeout = "0.1 s" if "sleep" in body else "60 s"
    with pytest.raises(Undelivered) as failure:
        await send(Command(command=["sh", "-c", body], timeout=timeout), event())
    assert failure.value.attempts == attempts


async def test_a_command_that_is_cut_off_leaves_no_child_behind(tmp_path, nursery):
    os.mkfifo(pipe := tmp_path / "pipe")
    nursery.start_soon(send, Command(command=["sh", "-c", f"sleep 600 > {pipe} & wait"]), event())
    with await trio.to_thread.run_sync(pipe.open) as held_by_child:
        nursery.cancel_scope.cancel()
        with trio.fail_after(30):
            assert await trio.to_thread.run_sync(held_by_child.read, abandon_on_cancel=True) == ""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows needs no player")
async def test_the_alarm_finds_a_player_that_works_and_plays_no_all_clear(tmp_path, monkeypatch):
    script(tmp_path / "paplay", "exit 1")
    script(tmp_path / "aplay", f'/bin/cat "$2" >> {tmp_path}/played.wav')
    monkeypatch.setenv("PATH", str(tmp_path))
    played = tmp_path / "played.wav"
    async with open_delivery({"siren": Sound()}, tmp_path / "state", {}, "text") as outbox:
        await outbox.commit(Outcome([event(), event("other"), event(state="resolved")]))
        await eventually(played.exists)
    with wave.open(str(played)) as beeps:
        assert beeps.getnframes() == 3 * beeps.getframerate()
        assert played.stat().st_size == 44 + beeps.getsampwidth() * beeps.getnframes()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows needs no player")
async def test_a_player_that_hangs_gives_way_to_the_next(tmp_path, monkeypatch):
    script(tmp_path / "paplay", "exec /bin/sleep 600")
    script(tmp_path / "aplay", f'echo "$2" > {tmp_path}/played')
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sound, "PLAYER_SLACK_S", 1.0)
    with wave.open(str(click := tmp_path / "click.wav"), "w") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(80))
    await send(Sound(file=click), event())
    assert (tmp_path / "played").read_text() == f"{click}\n"


async def test_an_alarm_that_cannot_sound_says_so(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Undelivered, match="no sound could be played"):
        await send(Sound(), event())
    assert capsys.readouterr().err == "\a"


async def test_apprise_passes_text_on_as_text(web):
    sink = Apprise(url=web.url.replace("http", "json") + "/t0ken")
    await send(sink, ODD)
    [note] = web.taken
    assert note["type"] == "failure" and note["title"].startswith("drag firing [=1+1")
    assert "$(touch pwned) `id` {} {device} %s <b>" in note["message"]


@pytest.mark.parametrize("service", ["json://HOST/t0ken", "ntfy://HOST/t0ken?mode=private"])
@pytest.mark.parametrize(("status", "is_final"), [(500, False), (429, False), (403, True)])
async def test_apprise_tells_refusals_from_outages(web, service, status, is_final):
    web.answer = lambda: (status, {})
    with pytest.raises(Undelivered, match=str(status)) as failure:
        await send(Apprise(url=service.replace("HOST", web.url.partition("//")[2])), event())
    assert (failure.value.attempts == 1) == is_final and "t0ken" not in failure.value.reason


async def test_apprise_keeps_trying_a_server_that_is_down():
    with pytest.raises(Undelivered) as failure:
        await send(Apprise(url=f"json://127.0.0.1:{free_port()}"), event())
    assert failure.value.attempts == float("inf")


@pytest.mark.parametrize(
    ("kind", "settings", "complaint"),
    [
        (Webhook, {"url": "ftp://127.0.0.1/t0ken"}, "not a web address"),
        (Webhook, {"url": "http://127.0.0.1:port/"}, "not a web address"),
        (Webhook, {"url": "http://127.0.0.1", "headers": {"A": "b\nc: d"}}, "in a header"),
        (Heartbeat, {"url": "http://127.0.0.1", "after": "1 s"}, "takes no events"),
        (Mqtt, {"broker": "127.0.0.1", "topic": "a/#"}, "cannot hold '#'"),
        (Command, {"command": "echo hi"}, "must be a list"),
        (Command, {"command": ["sh", "-c", "echo {message}"]}, "whole argument"),
        (Command, {"command": ["./absent"]}, "cannot be run"),
        (Apprise, {"url": "nothing://t0ken"}, "not one URL"),
        (File, {"path": "."}, "not a plain file"),
        (Sound, {"file": __file__}, "not a WAV file"),
        (Console, {"alerts": ["darg"]}, "Did you mean drag"),
    ],
)
def test_mistakes_are_found_before_the_watch_begins(kind, settings, complaint):
    with pytest.raises((ValidationError, InputError), match=complaint):
        sink = kind(**settings)
        sink.check(["drag", "gps.stale"])
        sink.prepare()


def test_the_test_command_tries_each_sink_and_shows_no_secret(tmp_path, web, monkeypatch):
    from streamuncertain.cli.test_sinks import command

    monkeypatch.setenv("TOKEN", "t0ken")
    sinks = {
        "good": {"use": "webhook", "url": web.url + "/${TOKEN}", "after": "1 h"},
        "bad": {"use": "webhook", "url": f"http://127.0.0.1:{free_port()}/${{TOKEN}}"},
    }
    config = tmp_path / "watch.yaml"
    config.write_text(json.dumps({"sources": {"gps": {"driver": "nmea"}}, "sinks": sinks}))
    result = CliRunner().invoke(command, [str(config)])
    assert (result.exit_code, result.output) == (1, "good: ok\nbad: FAILED: Connection refused\n")
    assert [request.path for request in web.requests] == ["/t0ken"]


@pytest.mark.parametrize(
    ("body", "result"),
    [(b"OK", "ok"), (b"OK (not found)", "no check with"), (b"OK (rate limited)", "ignored it")],
)
def test_a_ping_that_healthchecks_ignores_has_failed(tmp_path, web, body, result):
    """The bodies are those of https://healthchecks.io/docs/http_api/, each sent with 200."""
    from streamuncertain.cli.test_sinks import command

    web.body, config = body, tmp_path / "watch.yaml"
    sinks = {"switch": {"use": "heartbeat", "url": web.url}}
    config.write_text(json.dumps({"sources": {"gps": {"driver": "nmea"}}, "sinks": sinks}))
    outcome = CliRunner().invoke(command, [str(config)])
    assert result in outcome.output and outcome.exit_code == (body != b"OK")


async def test_a_long_answer_is_still_a_success(web):
    web.body = bytes(1_000_000)
    await send(Webhook(url=web.url), event())
    assert len(web.taken) == 1


@pytest.mark.parametrize(
    ("no_proxy", "is_direct"), [("[::1]", False), ("[::1],fe80::/10, 127.0.0.1", True), ("*", True)]
)
async def test_a_webhook_follows_the_proxy_variables(web, monkeypatch, no_proxy, is_direct):
    with WebServer() as proxy:
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        monkeypatch.setenv("NO_PROXY", no_proxy)
        await send(Webhook(url=web.url), event())
    assert (len(web.taken), len(proxy.taken)) == (is_direct, not is_direct)


@pytest.mark.parametrize(
    "before",
    [[r"C:\boat\Notify.BAT"], ["a.cmd. "], ["cmd.exe", "/c", "a"], ["pwsh", "a"], ["bash", "-ec"]],
)
def test_a_field_is_never_given_to_a_program_that_would_run_it(before):
    with pytest.raises(ValidationError, match="STREAMUNCERTAIN_DEVICE"):
        Command(command=[*before, "{device}"])


@pytest.mark.parametrize(
    "before", [["pwsh", "-File", "a.ps1"], ["sh", "-c", 'echo "$0"'], ["notify-send", "-c"]]
)
def test_a_field_may_be_a_scripts_argument(before):
    assert len(Command(command=[*before, "{device}"]).command) == len(before) + 1


def test_a_thread_that_hung_in_one_run_does_not_block_the_sink_in_the_next():
    sink, release = Console(), threading.Event()

    async def hang():
        with trio.move_on_after(0.05):
            await sink.in_thread(release.wait)

    async def work():
        with trio.fail_after(30):
            return await sink.in_thread(lambda: "done")

    try:
        trio.run(hang)
        assert trio.run(work) == "done"
    finally:
        release.set()
