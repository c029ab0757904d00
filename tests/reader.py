"""Types the manual's commands on a computer with a GPS, a thermometer and a server of its own."""

import os
import re
import shlex
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

import click

from streamuncertain.cli.main import main
from tests.conftest import free_port, program, wait_until
from tests.devices import Device
from tests.nmea_text import gga, rmc
from tests.pipelines import cli

BIN = Path(sys.executable).parent
# These would change the computer, or run this suite or the benchmarks.
NOT_RUN = re.compile(r"(make|pip|sudo|journalctl) |.*(python -m benchmarks|uv sync)")
NEEDS_A_SHELL = re.compile(r"[$*|<>&;]")
MOORED, ADRIFT = 20.0, 20.1


def fix(second, minutes):
    wandering = minutes + second % 7 * 1e-4
    return gga(second, minutes=wandering) + rmc(second, knots="0.1", minutes=wandering)


def parse_commands(text):
    """For what cannot be run: its command and options must at least exist."""
    for line in re.findall(r"(?:bin/|run: |^)streamuncertain (.*)", text, re.MULTILINE):
        name, *arguments = shlex.split(line, comments=True)
        main.get_command(click.Context(main), name).make_context(name, arguments)


class _Service(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(404 if self.path == "/office" else 200)
        self.end_headers()


class Reader(ExitStack):
    """In the present folder. Each device and address in the manual has a stand-in here."""

    def __init__(self, ports, monkeypatch):
        super().__init__()
        self._setenv, self._minutes = monkeypatch.setenv, MOORED
        self._running, self._config = self.enter_context(ExitStack()), None
        self._gps = self.enter_context(Device(ports / "gps"))
        self._thermometer = self.enter_context(Device(Path("thermometer").absolute()))
        self._stopping = threading.Event()
        self._in_thread(self._talk, self._stopping.set)
        server = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Service))
        self._in_thread(lambda: server.serve_forever(0.01), server.shutdown)
        here = f"127.0.0.1:{server.server_port}"
        self._stand_ins = {
            "ntfys://ntfy.sh": f"ntfy://{here}",
            "0.0.0.0:8765": f"127.0.0.1:{free_port()}",
            "/dev/ttyACM0": self._gps.name,
            "/dev/ttyUSB0": self._thermometer.name,
            "/tmp/gps": str(Path("simulated").absolute()),
            "$(openssl rand -hex 16)": "0123456789abcdef" * 2,
        }
        self._setenv("PHONE_URL", f"ntfy://{here}/phone")
        self._setenv("OFFICE_URL", f"http://{here}/office")
        self._setenv("HEARTBEAT_URL", f"http://{here}/beat")
        self._setenv("DEPOT", "north")
        player = Path("mute", "afplay").absolute()
        player.parent.mkdir()
        player.symlink_to(program("true"))
        self._setenv("PATH", os.pathsep.join(map(str, (BIN, player.parent, os.environ["PATH"]))))
        for name in ("monday", "moored", "night"):
            Path(f"{name}.nmea").write_bytes(b"".join(fix(each, MOORED) for each in range(100)))

    def localised(self, text):
        for written, stand_in in self._stand_ins.items():
            text = text.replace(written, stand_in)
        return text

    def type(self, block):
        """After a `$ ` prompt, the last line of output shown must be printed, but for numbers."""
        block = self.localised(block)
        prompted = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE)
        for line, shown in prompted or [(line, "") for line in block.splitlines()]:
            if NOT_RUN.match(line):
                parse_commands(line)
                continue
            assert not re.search(r"://(?!127\.0\.0\.1:)", line), "this address needs a stand-in"
            status, printed = self._obey(line)
            assert status == (1 if "FAILED" in shown else 0), f"{line}\n{printed}"
            for last in shown.splitlines()[-1:]:
                assert _without_numbers(last) in _without_numbers(printed)

    def _obey(self, line):
        match shlex.split(line, comments=True):
            case ["export", assignment]:
                self._setenv(*assignment.split("=", 1))
            case ["streamuncertain", "run", *arguments]:
                self._run(*arguments)
            case ["streamuncertain", "simulate", *arguments]:
                self._simulate(*arguments)
            case ["streamuncertain", "mark", config, *arguments]:
                return 0, self._mark(config, *arguments)
            case [
                "streamuncertain",
                "veer" | "reload" | "status" | "disarm" as name,
                config,
                *arguments,
            ]:
                if self._config != config:
                    self._run(config)
                return 0, self._ask(name, config, *arguments)
            case ["streamuncertain", "ack", config, *arguments]:
                self._mark(config)
                self._minutes = ADRIFT
                wait_until(lambda: "dragging: " in Path("run.out").read_text(encoding="utf-8"))
                return 0, self._ask("ack", config, *arguments)
            case ["streamuncertain", *arguments] if not NEEDS_A_SHELL.search(line):
                self._stop()
                result = cli(*arguments)
                return result.exit_code, result.output
            case _:
                done = subprocess.run(["bash", "-ec", line], capture_output=True, text=True)
                return done.returncode, done.stdout + done.stderr
        return 0, ""

    def _run(self, config, *options):
        self._stop()
        if "--dashboard" in options:
            options += ("--dashboard-address", str(free_port()))
        self._running.enter_context(_in_background("listening on", "run", config, *options))
        self._config = config
        if "--record" in options:
            folder = Path(options[options.index("--record") + 1])
            wait_until(lambda: sum(file.stat().st_size for file in folder.iterdir()) > 4000)

    def _stop(self):
        self._running.close()
        self._config = None

    def _mark(self, config, *arguments):
        if self._config != config:
            self._run(config)
        return self._ask("mark", config, *arguments)

    def _ask(self, *arguments):
        """Again and again, since the running pipeline may not yet have a fix."""
        return wait_until(lambda: (result := cli(*arguments)).exit_code == 0 and result.output)

    def _simulate(self, *arguments):
        self._stop()
        with _in_background("Ctrl-C stops", "simulate", *arguments):
            port = os.open(self._stand_ins["/tmp/gps"], os.O_RDONLY | os.O_NOCTTY)
            with os.fdopen(port, "rb") as played:
                assert played.readline().startswith(b"$G")

    def _in_thread(self, work, stop):
        thread = threading.Thread(target=work)
        thread.start()
        self.callback(thread.join)
        self.callback(stop)

    def _talk(self):
        for second in count():
            self._gps.say(fix(second, self._minutes))
            self._thermometer.say(b"%.2f\r\n" % (-18 + second % 3 / 16))
            if self._stopping.wait(0.01):
                return


@contextmanager
def _in_background(ready, *arguments):
    """Until Ctrl-C, which must end it cleanly. With no player on its PATH, no alarm is heard."""
    output, environment = Path(f"{arguments[0]}.out"), os.environ | {"PATH": str(BIN)}
    with output.open("wb") as file:
        argv = [BIN / "streamuncertain", *arguments]
        process = subprocess.Popen(argv, stdout=file, stderr=file, env=environment)
    try:
        wait_until(lambda: process.poll() is not None or ready.encode() in output.read_bytes())
        assert process.poll() is None, output.read_text(encoding="utf-8")
        yield
    finally:
        process.send_signal(signal.SIGINT)
        status = process.wait(60)
    assert status == 0, output.read_text(encoding="utf-8")


def _without_numbers(text):
    return re.sub(r"-?\d[\d.]*", "0", text)
