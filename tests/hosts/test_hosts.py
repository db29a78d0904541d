"""--mpi on three hosts, which are network namespaces that reach only each other, over TCP. It needs root."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from harness import PATIENCE_SECONDS, blobs, command, run, wait_for

HOSTS = [f"hrxdb{os.getpid()}{letter}" for letter in "abc"]
SWITCH = f"hrxdb{os.getpid()}switch"
# Stands in for ssh. With a name of its own, a host shares no memory with the others.
LOGIN = """#!/bin/sh
host=$1; shift
exec ip netns exec "$host" unshare --uts sh -c "hostname $host; $*"
"""
JOIN = ["rows.npy", "--min-score", 0.85, "--device", "cpu", "--threads", 1]


def ip(line):
    return subprocess.check_output(["ip", *line.split()], text=True)


def kill(host):
    for pid in ip(f"netns pids {host}").split():
        with suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)


@pytest.fixture(autouse=True)
def _hosts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("login").write_text(LOGIN)
    Path("login").chmod(0o755)
    np.save("rows.npy", blobs(60_000, 32, 200))
    ip(f"netns add {SWITCH}")
    try:
        ip(f"-n {SWITCH} link add switch up type bridge")
        for number, host in enumerate(HOSTS, 1):
            ip(f"netns add {host}")
            ip(f"-n {SWITCH} link add port{number} up master switch type veth peer name eth0 netns {host}")
            ip(f"-n {host} address add 10.0.0.{number}/24 dev eth0")
            ip(f"-n {host} link set eth0 up")
            ip(f"-n {host} link set lo up")
        yield
    finally:
        for name in {*HOSTS, SWITCH} & set(ip("netns list").split()):
            kill(name)
            ip(f"netns delete {name}")


@contextmanager
def launched(hosts, tool, *arguments):
    settings = {
        "plm_rsh_agent": Path("login").resolve(),
        "pml": "ob1",
        "btl": "self,tcp",
        "if_base_do_not_resolve": 1,
    }
    line = [
        "mpirun",
        "--allow-run-as-root",
        "--bind-to",
        "none",
        "--host",
        ",".join(hosts),
        "-x",
        "HRXDB_CHECKPOINT_SECONDS=0.001",
    ]
    line += [
        *(f"--mca {name} {value}" for name, value in settings.items()),
        *command(tool, "--mpi", *arguments),
    ]
    with subprocess.Popen(
        ["./login", hosts[0], *line], stdin=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def run_on(hosts, tool, *arguments):
    """Returns the statistics."""
    with launched(hosts, tool, *arguments, "--stats") as process:
        errors = process.communicate(timeout=PATIENCE_SECONDS)[1]
    assert process.returncode == 0, errors.decode()
    return json.loads(errors.splitlines()[-1])


def bytes_received(host):
    return json.loads(ip(f"-n {host} -json -statistics link show eth0"))[0]["stats64"]["rx"]["bytes"]


@pytest.mark.parametrize(
    "job",
    [
        ["graph", *JOIN, "--dedup", "--schedule", "cells=150"],
        ["batch", "rows.npy", "-q", "rows.npy", "--query-rows", "0:2000", "--device", "cpu"],
    ],
    ids=["dedup", "search"],
)
def test_the_hosts_give_the_bytes_of_one_process(job):
    assert run_on(HOSTS, *job, "-o", "out.jsonl")["device"] == "cpu,cpu,cpu"
    assert Path("out.jsonl").read_bytes() == run(*job).stdout
    assert all(bytes_received(host) > 100_000 for host in HOSTS)


def test_a_join_goes_on_without_a_host_that_was_killed():
    job = ["graph", *JOIN, "--pairs", "--schedule", "cells=150", "-o", "out.jsonl"]
    whole = run_on(HOSTS, *job)
    os.remove("out.jsonl")
    with launched(HOSTS, *job) as process:
        wait_for(lambda: len(list(Path().glob("out.jsonl.hrxdb-*/[0-9a-f]*"))) > 3)
        kill(HOSTS[2])
        process.communicate(timeout=PATIENCE_SECONDS)
    assert process.returncode != 0
    assert not Path("out.jsonl").exists()
    wait_for(lambda: not any(ip(f"netns pids {host}") for host in HOSTS))

    resumed = run_on(HOSTS[:2], *job, "--resume")
    assert resumed["rows_rescored"] < whole["rows_rescored"]
    assert Path("out.jsonl").read_bytes() == run("graph", *JOIN, "--pairs", "--schedule", "cells=0").stdout
