"""Sounds an alarm on this computer."""

import logging
import shutil
import sys
import wave
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import ClassVar

import trio
from pydantic import Field

from streamuncertain.alerts.event import Event, Severity
from streamuncertain.alerts.sinks.command import run_quietly
from streamuncertain.alerts.sinks.sink import Send, Sink, Undelivered
from streamuncertain.errors import InputError
from streamuncertain.settings import Duration, ExistingFile

BEEPS = Path(__file__).with_name("beeps.wav")
"""Three of a 520 Hz square wave, as smoke alarms for bedrooms give. Ready made, for a full disk."""
LONGEST_S = 10.0
"""An acknowledged alarm plays to its end."""
PLAYER_SLACK_S = 5.0

_WINSOUND = "import sys, winsound; winsound.PlaySound(sys.argv[1], winsound.SND_FILENAME)"
_PLAYERS = (
    [[sys.executable, "-c", _WINSOUND]]
    if sys.platform == "win32"
    else [["afplay"], ["pw-play"], ["paplay"], ["aplay", "-q"]]
)
_REMEDY = "install pw-play, paplay or aplay"

_log = logging.getLogger("streamuncertain")


class Sound(Sink):
    """Sounds an alarm through the speakers, until the alert resolves or is acknowledged."""

    attempts_after_timeout: ClassVar[float] = 1
    is_alarm: ClassVar[bool] = True

    severity: Severity = Field("warning", description="Take only alerts this severe or worse.")
    repeat: Duration | None = Field(5.0, ge=1, description="How often to sound; `null` for once.")
    file: ExistingFile | None = Field(
        None, description="A WAV file of up to 10 s to play in place of the beeps."
    )

    def prepare(self) -> None:
        if self.file and not 0 < _length_s(self.file) <= LONGEST_S:
            cause = f"{self.file} is not a WAV file of up to {LONGEST_S:g} s."
            raise InputError(cause, "Shorten it, and save it as 16-bit PCM.")
        if self.trouble():
            _log.warning("No alarm can be played: %s.", _REMEDY)

    def trouble(self) -> str:
        return "" if _players() else f"cannot sound: {_REMEDY}"

    @asynccontextmanager
    async def sending(self) -> AsyncIterator[Send]:
        yield self._send

    async def _send(self, event: Event) -> None:
        if (self.file and await _play(self.file)) or await _play(BEEPS):
            return
        await self.in_thread(lambda: print("\a", end="", file=sys.stderr, flush=True))
        reason = "no sound could be played with afplay, pw-play, paplay or aplay"
        raise Undelivered(f"{reason}, so the terminal's bell was rung", attempts=1)


async def _play(sound: Path) -> bool:
    """A player hangs when its sound server does, and the next may not need that server."""
    for player in _players():
        with trio.move_on_after(_length_s(sound) + PLAYER_SLACK_S):
            if await run_quietly([*player, str(sound.absolute())]) == 0:
                return True
    return False


def _players() -> list[list[str]]:
    return [player for player in _PLAYERS if shutil.which(player[0])]


def _length_s(sound: Path) -> float:
    try:
        with wave.open(str(sound)) as file:
            return float(file.getnframes() / file.getframerate())
    except (OSError, EOFError, wave.Error):
        return 0.0
