"""The connection to a real MQTT broker: logins, TLS, and losing it."""

import getpass
import subprocess
from contextlib import contextmanager

import pytest
import trio
from pydantic import ValidationError

from streamuncertain.errors import InputError
from streamuncertain.transports.mqtt import Broker
from tests.conftest import free_port, is_listening, program, wait_until


@contextmanager
def mosquitto_with(folder, *settings):
    port, config = free_port(), folder / "mosquitto.conf"
    config.write_text(
        "\n".join([f"user {getpass.getuser()}", f"listener {port} 127.0.0.1", *settings, ""])
    )
    argv = [program("mosquitto"), "-c", config]
    with subprocess.Popen(argv, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: is_listening(port))
            yield f"127.0.0.1:{port}", process
        finally:
            process.kill()


async def echo(broker, payload=b"hello"):
    async with broker.connect() as session:
        await session.subscribe("echo")
        await session.publish("echo", payload)
        return (await session.receive())[0].payload


async def test_a_login_is_used_and_never_shown(tmp_path):
    logins = tmp_path / "logins"
    subprocess.run([program("mosquitto_passwd"), "-b", "-c", logins, "ann", "s3cret"], check=True)
    with mosquitto_with(tmp_path, f"password_file {logins}") as (address, _):
        broker = Broker(broker=address, username="ann", password="s3cret")
        assert await echo(broker) == b"hello"
        with pytest.raises(InputError, match="refused the login") as refusal:
            await echo(Broker(broker=address, username="ann", password="s3cret2"))
    assert "s3cret" not in f"{refusal.value} {broker!r}"


async def test_tls_checks_the_certificate(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    argv = [program("openssl"), *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(argv, check=True, capture_output=True)
    settings = (f"keyfile {key}", f"certfile {certificate}", "allow_anonymous true")
    with mosquitto_with(tmp_path, *settings) as (address, _):
        trusting = Broker(broker=f"mqtts://{address}", ca_file=certificate)
        assert await echo(trusting, b"x" * 300_000) == b"x" * 300_000
        with pytest.raises(InputError, match="ca_file"):
            await echo(Broker(broker=f"mqtts://{address}"))


async def test_losing_the_broker_ends_the_block(tmp_path):
    with mosquitto_with(tmp_path, "allow_anonymous true") as (address, process):
        with pytest.raises(InputError, match="has ended"):
            async with Broker(broker=address).connect():
                process.kill()
                await trio.sleep(60)
        process.wait()
        with pytest.raises(InputError, match="broker is running"):
            await echo(Broker(broker=address))


async def test_a_topic_that_is_never_quiet_still_leaves_time_to_talk(mosquitto, nursery):
    broker = Broker(broker=f"127.0.0.1:{mosquitto}")

    async def flood():
        async with broker.connect() as session:
            while True:
                await session.publish("busy", "1")
                await trio.sleep(0.005)

    async def drain(session):
        while True:
            await session.receive()

    nursery.start_soon(flood)
    async with broker.connect() as session:
        await session.subscribe("busy")
        assert await session.receive()
        nursery.start_soon(drain, session)
        await session.publish("other", "1")  # Goes out as keep-alives do, and raises if it cannot.
        nursery.cancel_scope.cancel()


@pytest.mark.parametrize("address", ["http://host", "mqtt://me:pw@host", "mqtt://host:x", ""])
def test_a_wrong_address_is_refused_on_load(address):
    with pytest.raises(ValidationError):
        Broker(broker=address)


def test_a_certificate_without_tls_and_a_password_without_a_user_are_refused():
    with pytest.raises(ValidationError, match="not encrypted"):
        Broker(broker="mqtt://127.0.0.1", ca_file=__file__)
    with pytest.raises(ValidationError, match="Add `username`"):
        Broker(broker="mqtt://127.0.0.1", password="s3cret")
