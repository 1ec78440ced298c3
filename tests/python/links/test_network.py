"""What tcp:// promises beyond other links. It uses loopback, and network namespaces that it makes itself."""

import json
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import keel

WAIT = 30
HERE = Path(__file__).parent
pytestmark = pytest.mark.usefixtures("tcp")


def report_of(process):
    assert (process.returncode, process.stderr) == (0, "")
    return json.loads(process.stdout)


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2", "localhost", "[::1]"])
def test_a_host_is_a_number_or_a_name(host):
    if host == "[::1]" and not has_ipv6():
        pytest.skip("loopback has no IPv6")
    with keel.listen(f" TCP://{host}:0/\n") as listener:
        assert listener.address.startswith(f"tcp://{host}:")
        with keel.connect(listener.address, peer_timeout_ns=5 * 10**9) as caller, listener.accept(WAIT) as callee:
            caller.send(b"hello")
            assert callee.read(timeout=WAIT) == b"hello"
            assert (caller.facts["peer_timeout_ns"], callee.facts["peer_timeout_ns"]) == (5 * 10**9, 10**10)
            assert caller.facts["peer_address"].rpartition(":")[2] == listener.address.rpartition(":")[2]


@pytest.mark.parametrize(
    ("address", "options", "cause"),
    [
        ("tcp:127.0.0.1:0", {}, "tcp://HOST:PORT"),
        ("tcp://127.0.0.1", {}, "a port after the host"),
        ("tcp://[::1]", {}, "a port after the host"),
        ("tcp://::1:0", {}, "brackets"),
        ("tcp://:0", {}, "a host: 127.0.0.1"),
        ("tcp://*:0", {}, "a host: 127.0.0.1"),
        ("tcp://me@127.0.0.1:0", {}, "name or number"),
        ("tcp://127.0.0.1:65536", {}, "0 to 65535"),
        ("tcp://127.0.0.1:http", {}, "0 to 65535"),
        ("tcp://127.0.0.1:0", {"peer_timeout_ns": 10_000}, "peer_timeout_ns: expected 2000000000 to"),
        ("tcp://127.0.0.1:0", {"peer_timeout_ns": 2.5}, "peer_timeout_ns: expected an int"),
        ("tcp://127.0.0.1:0", {"single_copy": 1}, "no option 'single_copy'"),
    ],
)
def test_a_bad_address_or_option_is_refused_with_the_cause(address, options, cause):
    for call in (keel.listen, keel.connect):
        with pytest.raises(keel.Error, match=cause) as refused:
            call(address, **options)
        assert refused.value.status == keel.Status.INVALID_ARGUMENT


def test_ucx_leaves_its_host_as_it_was(python, tmp_path):
    (tmp_path / "ucx.conf").write_text(f"UCX_LOG_FILE={tmp_path}/obeyed\n")
    report = report_of(python(HERE / "guest.py", tmp_path))
    assert not report["loaded_by_shm"]
    assert report["after"] == report["before"]
    assert report["listening"] == [report["address"]]
    assert report["inheritable"] == []
    assert report["idle_cpu_seconds"] < 0.002
    assert [path.name for path in tmp_path.iterdir()] == ["ucx.conf"]


def test_without_ucx_only_tcp_is_refused(python, tmp_path):
    script = "import keel\nwith keel.listen('shm:') as near: keel.connect(near.address); print('shm')\n"
    process = python("-c", script + "keel.listen('tcp://127.0.0.1:0')", KEEL_UCX_PATH=tmp_path)
    assert process.stdout == "shm\n"
    assert "libuct.so.0 did not load" in process.stderr


FORK_AND_DIE = """
import keel, os, signal, sys
listener, link = keel.listen("tcp://127.0.0.1:0"), keel.connect(sys.argv[1])
link.send(listener.address.encode())
if os.fork() == 0:
    with keel.connect(sys.argv[1]) as own:
        own.send(b"child")
    sys.stdin.read()
    os._exit(0)
link.read()
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_forked_child_hides_no_death_and_keeps_no_port(tcp):
    with keel.listen(tcp) as listener:
        command = [sys.executable, "-W", "ignore", "-c", FORK_AND_DIE, listener.address]
        with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
            parent = listener.accept(WAIT)
            its_address = parent.read(timeout=WAIT).decode()
            assert listener.accept(WAIT).read(timeout=WAIT) == b"child"
            parent.send()
            process.wait(WAIT)
            started = time.monotonic()
            with pytest.raises(keel.Error) as lost:
                parent.read(timeout=WAIT)
            assert (lost.value.status, time.monotonic() - started < 1) == (keel.Status.PEER_LOST, True)
            keel.listen(its_address).close()


def test_a_cut_cable_fails_idle_and_busy_links_on_both_sides():
    if missing := [program for program in ("unshare", "ip") if not shutil.which(program)]:
        pytest.skip(f"network namespaces need {missing}")
    isolated = ["unshare", "--user", "--map-root-user", "--net"]
    trial = subprocess.run([*isolated, "ip", "link", "add", "type", "veth"], capture_output=True, text=True)
    if trial.returncode != 0:
        pytest.skip(f"network namespaces cannot be made here: {trial.stderr.strip()}")

    command = [*isolated, sys.executable, HERE / "cable.py"]
    report = report_of(subprocess.run(command, capture_output=True, text=True, timeout=120))
    assert "loopback interface" in report["without_loopback"]
    assert "not an address of this machine" in report["foreign_address"]
    assert "cannot find the host 'nowhere.invalid'" in report["unknown_name"]
    assert report["echoed"]
    for side in ("near", "far"):
        assert sorted(report[side]) == ["busy", "idle"]
        for status, seconds in report[side].values():
            assert status == "PEER_LOST"
            assert 1 < seconds < 2 * report["peer_timeout_ns"] / 1e9 + 1
    assert report["mended"]
