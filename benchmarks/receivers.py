"""Real servers on loopback that note what sinks send them."""

import getpass
import json
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Answer = tuple[int, dict[str, str]]


class WebServer(ThreadingHTTPServer):
    """`answer` gives each request's status and headers, and may take its time."""

    def __init__(self, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answer: Callable[[], Answer] = lambda: (200, {})
        self.body = b""
        self.requests: list[BaseHTTPRequestHandler] = []
        self.taken: list[dict[str, Any]] = []

    def __enter__(self) -> "WebServer":
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: WebServer

    def handle(self) -> None:
        with suppress(ConnectionError, json.JSONDecodeError):  # The sender was killed.
            super().handle()

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        self.server.requests.append(self)
        status, headers = self.server.answer()
        if status == 200:
            self.server.taken.append(body)
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(self.server.body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def subscription(port: int) -> Iterator[list[tuple[str, dict[str, Any]]]]:
    """The topic and JSON of everything that is published to a broker."""
    import paho.mqtt.client as paho

    heard: list[tuple[str, dict[str, Any]]] = []
    subscribed = threading.Event()
    client = paho.Client(paho.CallbackAPIVersion.VERSION2)
    client.on_connect = lambda *_: client.subscribe("#", qos=1)
    client.on_subscribe = lambda *_: subscribed.set()
    client.on_message = lambda _c, _u, got: heard.append((got.topic, json.loads(got.payload)))
    client.connect_async("127.0.0.1", port)
    client.loop_start()
    try:
        if not subscribed.wait(60):
            raise TimeoutError("the broker did not answer")
        yield heard
    finally:
        client.disconnect()
        client.loop_stop()


class Mosquitto:
    """A broker on loopback, with these lines in its config, which can be stopped and started."""

    def __init__(self, folder: Path, *settings: str) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self._config = folder / "mosquitto.conf"
        lines = [f"user {getpass.getuser()}", f"listener {self.port} 127.0.0.1", *settings]
        self._config.write_text("\n".join([*lines, ""]))

    def __enter__(self) -> "Mosquitto":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def start(self) -> None:
        argv = [shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-c", str(self._config)]
        self.process = subprocess.Popen(argv, stderr=subprocess.DEVNULL)
        while self.process.poll() is None:
            with (
                suppress(ConnectionRefusedError),
                socket.create_connection(("127.0.0.1", self.port)),
            ):
                return
            time.sleep(0.01)
        raise RuntimeError(f"mosquitto does not start with {self._config}")

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()
