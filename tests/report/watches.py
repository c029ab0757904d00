"""A live run with its dashboard in a thread of its own, so that a browser test reads as a story."""

import threading
import time
from contextlib import ExitStack

import httpx
import trio

from streamuncertain.live.run import open_live_run
from streamuncertain.report.dashboard import Dashboard
from tests.devices import Device
from tests.nmea_text import gga, rmc
from tests.pipelines import plan_of

MINUTES_PER_M = 1 / 1843.4
"""Of latitude, at 10° north."""


class Watch:
    """Runs while in a `with`. A restart keeps its state file and its port."""

    def __init__(self, folder, config):
        self.folder, self._config, self.url = folder, config, ""

    def __enter__(self):
        dashboard = Dashboard(str(httpx.URL(self.url).port or 0))
        plan, started = plan_of(self.folder, self._config), threading.Event()

        async def watch():
            async with (
                open_live_run(plan, self.folder / "state") as self.run,
                dashboard.serving(self.run) as observer,
            ):
                self._token = trio.lowlevel.current_trio_token()
                started.set()
                await self.run.watch([observer])

        self.url, self._thread = dashboard.url, threading.Thread(target=trio.run, args=[watch])
        self._thread.start()
        assert started.wait(120)
        return self

    def __exit__(self, *_):
        trio.from_thread.run_sync(self.run.feed.stop, trio_token=self._token)
        self._thread.join()

    def restart(self):
        self.__exit__()
        self.__enter__()

    def ask(self, command):
        return trio.from_thread.run(self.run.ask, command, trio_token=self._token)

    def firing(self):
        """Whether each is acknowledged, by alert and device."""
        alerts = trio.from_thread.run_sync(self.run.delivery.open_alerts, trio_token=self._token)
        return {(each.event.alert, each.event.device): each.acknowledged for each in alerts}

    def problems(self):
        health = httpx.get(f"{self.url}healthz", trust_env=False, timeout=60)
        assert health.status_code == (503 if health.json()["problems"] else 200)
        return health.json()["problems"]


class Gps:
    """A receiver on a pseudo-terminal, which gives five fixes a second by the real clock."""

    def __init__(self, link):
        self.link, self.north_m, self.hdop, self.has_fix = link, 0.0, "0.9", True
        self._plugged = ExitStack()

    def __enter__(self):
        device, unplugged = self._plugged.enter_context(Device(self.link)), threading.Event()

        def talk():
            while not unplugged.wait(0.2):
                now, minutes = round(time.time(), 1), 20 + self.north_m * MINUTES_PER_M
                date, status = time.strftime("%d%m%y", time.gmtime(now)), "VA"[self.has_fix]
                device.say(rmc(now, status, date, "0.0", minutes))
                device.say(gga(now, int(self.has_fix), self.hdop, minutes))

        thread = threading.Thread(target=talk)
        thread.start()
        self._plugged.callback(thread.join)
        self._plugged.callback(unplugged.set)
        return self

    def __exit__(self, *_):
        self.unplug()

    def unplug(self):
        self._plugged.close()


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found
