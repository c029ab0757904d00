"""Devices on pseudo-terminals, and an inlet that keeps what a driver passes on."""

import os
import termios
import tty
from contextlib import asynccontextmanager, suppress

import trio


class Device:
    """Plugged in at `link` while in a `with`. At the wrong baud rate it says only noise."""

    def __init__(self, link, line=b"", baud=None):
        self.link, self.name, self.line, self.baud = link, str(link), line, baud

    def __enter__(self):
        self._near, self._far = os.openpty()
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        self.link.symlink_to(os.ttyname(self._far))
        return self

    def __exit__(self, *_):
        self.link.unlink()
        os.close(self._far)
        os.close(self._near)

    def say(self, data):
        understood = self.baud in (None, termios.tcgetattr(self._far)[tty.ISPEED])
        with suppress(BlockingIOError):
            os.write(self._near, data if understood else bytes(byte | 0x80 for byte in data))

    async def talk(self):
        while True:
            self.say(self.line)
            await trio.sleep(0.01)

    def settings(self):
        return termios.tcgetattr(self._far)

    def unread(self):
        """What the device said that no program has read."""
        return os.read(self._far, 4096)

    def received(self):
        with suppress(BlockingIOError):
            return os.read(self._near, 4096)
        return b""


class Ear:
    """`saving` is set unless a test wants a pipeline that has not yet saved what it was sent."""

    identity = "the tests' source"

    def __init__(self):
        self.where, self.messages, self.retained = "", [], []
        self.saving = trio.Event()
        self.saving.set()

    @property
    def heard(self):
        return b"".join(data for data, _ in self.messages)

    def decoded_by(self, source):
        decoder = source.decoder()
        for data, topic in self.messages:
            decoder.feed(data, 1.8e9, topic)
        return decoder.take()

    async def connected(self, where):
        self.where = where

    async def send(self, data, topic="", retained=False):
        (self.retained if retained else self.messages).append((data, topic))

    async def taken(self):
        await self.saving.wait()
        return True


async def until(condition):
    with trio.fail_after(60):
        while not condition():
            await trio.sleep(0.002)


@asynccontextmanager
async def listening_to(source, ear=None):
    """Gives an `Ear` once the source has connected."""
    ear = ear or Ear()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(source.listen, ear)
        await until(lambda: ear.where)
        yield ear
        nursery.cancel_scope.cancel()
