"""What a report adds to a replay, and what a dashboard and its browsers add to a live run."""

import os
import re
import resource
import socket
import tempfile
import threading
import time
import tty
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from shutil import which

import httpx
import numpy as np

from benchmarks.running import Running, running
from benchmarks.timing import Result, call
from benchmarks.walks import CONFIG, write_fleet, write_walk

FIXES = 300_000
ALARMS = 60
READINGS = 200_000
LIVE_CONFIG = """
sources:
  probe: {driver: sensor, port: PORT, fields: {t: {unit: degC, noise: 0.3 degC}}}
alerts:
  hot: {when: probe.t > 30 degC}
"""


def run(seed: int) -> Iterator[Result]:
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        config, page = folder / "walk.yaml", folder / "report.html"
        config.write_text(CONFIG)
        call("replay", config, write_walk(folder / "warm.nmea", rng, 100))
        for count in (FIXES // 10, FIXES):
            log = write_walk(folder / "walk.nmea", rng, count)
            plain_s = _cpu_s("replay", config, log)
            span_s = _cpu_s("replay", config, log, "--report", page)
            yield Result(f"replay --report, {count:,} fixes", span_s, "CPU s", "replay", plain_s)
        call("replay", config, write_fleet(folder / "long.csv", rng, 1, 10**6), "--report", page)
        yield Result("report of 1,000,000 fixes", page.stat().st_size / 1e6, "MB")
        yield from _in_browser(page)
        yield from live(folder)


def live(folder: Path) -> Iterator[Result]:
    with _probe(folder, browsers=False) as (process, sensor):
        alone = list(_delays_ms(process, sensor))
    with _probe(folder, browsers=True) as (process, sensor):
        watched = list(_delays_ms(process, sensor))
        early_mb = process.usage()["MB"]
        _send(sensor, READINGS)
        case = f"dashboard's memory, {READINGS:,} readings later"
        yield Result(case, process.usage()["MB"], "MB", "before", early_mb)
    for share in (50, 95):
        case = f"reading to alert, {share}th centile, 4 busy and 8 stuck browsers"
        ours, theirs = (float(np.percentile(each, share)) for each in (watched, alone))
        yield Result(case, ours, "ms", "no dashboard", theirs)


def _cpu_s(*arguments: object) -> float:
    before_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    call(*arguments)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before_s


def _in_browser(path: Path) -> Iterator[Result]:
    from playwright.sync_api import sync_playwright

    click = """async (id) => {
        const began = performance.now();
        document.getElementById(id).click();
        await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
        return performance.now() - began;
    }"""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=which("chromium")).new_page()
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable")
        began = time.perf_counter()
        page.goto(path.as_uri())
        page.wait_for_selector(".chart .main-svg")
        yield Result("opening it in Chromium", time.perf_counter() - began, "s")
        used = {m["name"]: m["value"] for m in session.send("Performance.getMetrics")["metrics"]}
        yield Result("opening it in Chromium", used["ProcessTime"], "CPU s")
        spans_ms = [page.evaluate(click, each) for each in ("closer", "closer", "all") * 3]
        yield Result("zooming it, median", float(np.median(spans_ms)), "ms")


@contextmanager
def _probe(folder: Path, browsers: bool) -> Iterator[tuple[Running, int]]:
    """A live run whose charts are full, and the descriptor of its sensor."""
    near, far = os.openpty()
    tty.setraw(far)
    with ExitStack() as stack:
        for descriptor in (near, far):
            stack.callback(os.close, descriptor)
        config = LIVE_CONFIG.replace("PORT", os.ttyname(far))
        options = ["--dashboard-address", "0"] if browsers else []
        process = stack.enter_context(running(config, folder, *options))
        if browsers:
            url = re.findall(r"http://\S+", process.messages.read_text())[0]
            stack.enter_context(_browsers(httpx.URL(url)))
        time.sleep(1)
        _send(near, READINGS // 10)
        yield process, near


def _send(sensor: int, readings: int) -> None:
    for _ in range(readings // 200):
        os.write(sensor, b"20\n" * 200)
        time.sleep(0.01)


def _delays_ms(process: Running, sensor: int) -> Iterator[float]:
    """From writing a hot reading to the alert's line."""
    for _ in range(ALARMS):
        time.sleep(0.05)
        began = time.perf_counter()
        os.write(sensor, b"40\n")
        assert process.has_raised("hot", 10)
        yield 1000 * (time.perf_counter() - began)
        os.write(sensor, b"20\n")
        assert process.has_raised("hot", 10)


@contextmanager
def _browsers(url: httpx.URL) -> Iterator[None]:
    """Some that ask again as soon as they are answered, and some that never read."""
    done = threading.Event()

    def keep_asking() -> None:
        with httpx.Client(trust_env=False, timeout=30) as client:
            while not done.is_set():
                client.get(url.join("snapshot")).raise_for_status()

    with ExitStack() as stack:
        for _ in range(8):
            stuck = stack.enter_context(socket.create_connection((url.host, url.port)))
            stuck.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" * 10)
        for _ in range(4):
            thread = threading.Thread(target=keep_asking)
            thread.start()
            stack.callback(thread.join)
        stack.callback(done.set)
        yield
