"""The connection to a real MQTT broker: logins, TLS, sessions, and losing it."""

import subprocess
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import pytest
import trio
import trio.testing
from pydantic import ValidationError

from benchmarks.receivers import Mosquitto
from streamuncertain.errors import InputError
from streamuncertain.transports import mqtt_session
from streamuncertain.transports.mqtt import LARGEST_PACKET, Broker, Message
from tests.conftest import program
from tests.devices import Ear, listening_to, until

OPEN = "allow_anonymous true"


@pytest.fixture
def start_broker(tmp_path):
    program("mosquitto")
    with ExitStack() as brokers:
        yield lambda *settings: brokers.enter_context(Mosquitto(tmp_path, *settings))


async def echo(broker, payload=b"hello"):
    async with broker.connect() as session:
        await session.subscribe("echo")
        await session.publish("echo", payload)
        return (await session.receive())[0].payload


async def test_a_login_is_used_and_never_shown(tmp_path, start_broker):
    logins = tmp_path / "logins"
    subprocess.run([program("mosquitto_passwd"), "-b", "-c", logins, "ann", "s3cret"], check=True)
    address = start_broker(f"password_file {logins}").address
    broker = Broker(broker=address, username="ann", password="s3cret")
    assert await echo(broker) == b"hello"
    with pytest.raises(InputError, match="refused the login") as refusal:
        await echo(Broker(broker=address, username="ann", password="s3cret2"))
    assert "s3cret" not in f"{refusal.value} {broker!r}"


async def test_tls_takes_the_certificates_of_mosquittos_recipe_and_checks_them(
    tmp_path, start_broker
):
    """As in mosquitto-tls(7), they have no key usage, key identifier or alternative name."""
    for command in (
        "req -x509 -newkey ed25519 -nodes -subj /CN=ca -extensions v3_ca -keyout ca.key -out ca",
        "req -x509 -newkey ed25519 -nodes -subj /CN=other -keyout other.key -out other",
        "req -new -newkey ed25519 -nodes -subj /CN=localhost -keyout key -out request",
        "x509 -req -in request -CA ca -CAkey ca.key -CAcreateserial -out certificate",
    ):
        argv = [program("openssl"), *command.split()]
        subprocess.run(argv, cwd=tmp_path, check=True, capture_output=True)
    port = start_broker(f"keyfile {tmp_path}/key", f"certfile {tmp_path}/certificate", OPEN).port
    trusting = Broker(broker=f"mqtts://localhost:{port}", ca_file=tmp_path / "ca")
    assert await echo(trusting, b"x" * 300_000) == b"x" * 300_000
    for host, ca_file, remedy in (
        ("localhost", None, "give the signer's as `ca_file`"),
        ("localhost", tmp_path / "other", "must be the certificate that signed"),
        ("127.0.0.1", tmp_path / "ca", "the name that its certificate was made for"),
    ):
        with pytest.raises(InputError, match=remedy):
            await echo(Broker(broker=f"mqtts://{host}:{port}", ca_file=ca_file))


async def test_losing_the_broker_ends_the_block(start_broker):
    server = start_broker(OPEN)
    with pytest.raises(InputError, match="has ended"):
        async with Broker(broker=server.address).connect():
            server.process.kill()
            await trio.sleep(60)
    server.process.wait()
    with pytest.raises(InputError, match="broker is running"):
        await echo(Broker(broker=server.address))


async def test_a_broker_may_demand_a_client_id_or_a_certain_one(start_broker):
    assert await echo(Broker(broker=start_broker(OPEN, "allow_zero_length_clientid false").address))
    address = start_broker(OPEN, "clientid_prefixes boat-").address
    assert await echo(Broker(broker=address, client_id="boat-1"))
    with pytest.raises(InputError, match="`client_id`"):
        await echo(Broker(broker=address))


async def test_a_publish_that_the_access_list_denies_has_failed(tmp_path, start_broker):
    (access := tmp_path / "acl").write_text("topic readwrite allowed\n")
    async with Broker(broker=start_broker(OPEN, f"acl_file {access}").address).connect() as session:
        await session.publish("allowed", "1")
        with pytest.raises(InputError, match="refused publishing to denied: not authorized"):
            await session.publish("denied", "1")


async def test_the_will_is_published_when_a_connection_is_cut(mosquitto):
    broker = Broker(broker=f"127.0.0.1:{mosquitto}")
    async with broker.connect() as watcher:
        await watcher.subscribe("status")
        async with broker.connect(will=Message("status", b"offline", retained=False)) as session:
            session._client.socket().shutdown(trio.socket.SHUT_WR)
            assert (await watcher.receive())[0].payload == b"offline"


@pytest.fixture(params=["5", "3.1.1", "3.1.1, hanging up"])
async def broker(request, mosquitto, nursery):
    """mosquitto, or mosquitto behind a front that refuses MQTT 5 as an older broker does."""

    async def copy(source, target, scope):
        with suppress(trio.BrokenResourceError):
            async for data in source:
                await target.send_all(data)
        scope.cancel()

    async def serve(client):
        login = await client.receive_some()
        if b"MQTT\x05" in login:
            await client.send_all(b"" if "hanging" in request.param else b"\x20\x02\x00\x01")
            return
        async with await trio.open_tcp_stream("127.0.0.1", mosquitto) as server:
            await server.send_all(login)
            async with trio.open_nursery() as both:
                both.start_soon(copy, client, server, both.cancel_scope)
                both.start_soon(copy, server, client, both.cancel_scope)

    [front] = await trio.open_tcp_listeners(0, host="127.0.0.1")
    await nursery.start(trio.serve_listeners, serve, [front])
    port = mosquitto if request.param == "5" else front.socket.getsockname()[1]
    return Broker(broker=f"127.0.0.1:{port}")


def relaying(broker, ear=None):
    source = SimpleNamespace(listen=lambda inlet: broker.relay("door", inlet, most_bytes=10))
    return listening_to(source, ear)


async def test_the_broker_keeps_each_message_until_the_pipeline_has_taken_it(broker):
    unsaved = Ear()
    unsaved.saving = trio.Event()
    async with broker.connect() as door:
        async with relaying(broker, unsaved):
            for word in "ab":
                await door.publish("door", word)
                await until(lambda word=word: word.encode() in unsaved.heard)
        await door.publish("door", "c")
        async with relaying(broker) as ear:
            await until(lambda: ear.heard == b"abc")
            await trio.testing.wait_all_tasks_blocked(2 * mqtt_session.GATHER_UNACKNOWLEDGED_S)
        await door.publish("door", "d", retain=True)
        async with relaying(broker) as ear:
            await until(lambda: ear.retained)
    assert ear.messages == ear.retained == [(b"d", "door")]


async def test_a_huge_message_is_never_read_and_a_long_one_is_cut(mosquitto):
    broker = Broker(broker=f"127.0.0.1:{mosquitto}")
    async with broker.connect() as door, relaying(broker) as ear:
        for payload in (b"a" * LARGEST_PACKET, b"b" * 1000):
            await door.publish("door", payload)
        await until(lambda: ear.heard)
    assert ear.heard == b"b" * 10


async def test_a_topic_that_is_never_quiet_still_leaves_time_to_talk(mosquitto, nursery):
    broker = Broker(broker=f"127.0.0.1:{mosquitto}")

    async def flood():
        async with broker.connect() as session:
            while True:
                await session.publish("busy", "1")
                await trio.sleep(0.005)

    async def drain(session):
        while True:
            session.acknowledge(message.packet_id for message in await session.receive())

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
