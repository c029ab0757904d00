import json
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack

import pytest

from streamuncertain.runner.backtest import backtest
from streamuncertain.runner.replay import replay_events
from tests.conftest import free_port, is_listening, wait_until
from tests.pipelines import cli, plan_of, write
from tests.runner.test_replay import TOUCHY, WALK

distributed = pytest.importorskip("distributed")


def test_it_compares_two_configs_and_goes_on_past_a_bad_log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fired = [e for e in replay_events(plan_of(tmp_path, TOUCHY), [WALK]) if e.state == "firing"]
    counts = {name: str(n) for name, n in Counter(event.alert for event in fired).items()}
    write(tmp_path, "calm.yaml", TOUCHY.replace("1.38 m/s", "50 m/s"))
    write(tmp_path, "bad.nmea", "nothing of use")
    shutil.copy(WALK, "a.gz")
    logs = "bad.nmea", "a.gz", "*.gz"
    result = cli("backtest", "config.yaml", *logs, "--compare", "calm.yaml", "--workers", 1)
    assert result.exit_code == 2
    assert "bad.nmea" in result.stderr
    heading, row = (line.split() for line in result.stdout.splitlines()[:2])
    counts["brisk"] += " → 0"
    assert " ".join(row) == " ".join(["a.gz", *(counts[name] for name in heading[1:])])
    assert set(heading[1:]) == counts.keys()
    assert "events differ in 1 of 1 logs" in result.stdout
    first = next(event for event in fired if event.alert == "brisk").as_json()["time"]
    assert f"a.gz: first brisk firing at {first}, only with config.yaml" in result.stdout


def test_a_cluster_gives_the_events_of_separate_replays_though_a_worker_is_killed(tmp_path):
    plan, port = plan_of(tmp_path, TOUCHY), free_port()
    address, logs = f"tcp://127.0.0.1:{port}", [str(WALK)] * 40
    with ExitStack() as stack:

        def start(*arguments):
            local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            argv = [sys.executable, "-m", "dask", *arguments, *local]
            process = stack.enter_context(subprocess.Popen(argv, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", str(port))
        workers = [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        wait_until(lambda: is_listening(port))
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=60)
        results = []
        for result in backtest([plan.path], logs, address, None):
            results.append(result.events)
            workers[0].kill()
        printed = cli("backtest", plan.path, WALK, "--scheduler", address, "--format", "json")

    events = replay_events(plan, [WALK])
    assert results == [[events]] * len(logs)
    assert json.loads(printed.stdout)["events"] == [event.as_json() for event in events]


def test_a_second_compare_is_refused():
    result = cli("backtest", "a.yaml", WALK, "--compare", "b.yaml", "--compare", "c.yaml")
    assert result.exit_code == 2 and "--compare takes one config" in result.stderr
