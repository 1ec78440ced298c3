"""Joins its own empty network namespace to a second one by a cable, cuts that, and reports what the links did."""

import json
import subprocess
import sys
import time

import keel

NEAR, FAR = "192.0.2.1", "192.0.2.2"
PEER_TIMEOUT_NS = 2 * 10**9
WAIT = 30
MESSAGE = bytes(range(256)) * 20_000


def ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def refusal(call, *arguments):
    try:
        call(*arguments)
    except keel.Error as error:
        return error.message
    return "it was accepted"


def watch_failures(idle, busy):
    """Once the cable has been cut: how each link fails, and how soon."""
    started = time.monotonic()
    pending = {idle.receive(): "idle", busy.send(MESSAGE): "busy"}
    failures = {}
    while pending:
        for request in keel.wait_some(pending, WAIT):
            try:
                request.wait()
            except keel.Error as error:
                failures[pending[request]] = error.status.name, time.monotonic() - started
            del pending[request]
    return failures


def far_side():
    print(flush=True)
    address = input()
    ip("link set lo up", f"address add {FAR}/24 dev far", "link set far up")
    idle, busy = (keel.connect(address, WAIT, peer_timeout_ns=PEER_TIMEOUT_NS) for _ in range(2))
    busy.send(busy.read(timeout=WAIT)).wait(WAIT)
    print(flush=True)
    input()
    print(json.dumps(watch_failures(idle, busy)), flush=True)
    with keel.connect(address, WAIT) as link:
        link.send(b"again")


def near_side():
    if subprocess.run(["ip", "-oneline", "link", "show", "up"], capture_output=True, check=True).stdout:
        sys.exit("this changes the network, so it runs only in a new namespace")
    report = {"peer_timeout_ns": PEER_TIMEOUT_NS, "without_loopback": refusal(keel.listen, f"tcp://{NEAR}:0")}
    ip("link set lo up")
    report["foreign_address"] = refusal(keel.listen, f"tcp://{FAR}:0")
    report["unknown_name"] = refusal(keel.connect, "tcp://nowhere.invalid:1", 0)

    command = ["unshare", "--net", sys.executable, __file__, "far"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as far:
        far.stdout.readline()
        ip(f"link add near type veth peer name far netns {far.pid}", f"address add {NEAR}/24 dev near")
        ip("link set near up")
        listener = keel.listen(f"tcp://{NEAR}:0", peer_timeout_ns=PEER_TIMEOUT_NS)
        print(listener.address, file=far.stdin, flush=True)
        idle, busy = listener.accept(WAIT), listener.accept(WAIT)
        busy.send(MESSAGE)
        report["echoed"] = busy.read(timeout=WAIT) == MESSAGE
        far.stdout.readline()

        ip("link set near down")
        print(file=far.stdin, flush=True)
        report |= {"near": watch_failures(idle, busy), "far": json.loads(far.stdout.readline())}
        ip("link set near up")
        report["mended"] = listener.accept(WAIT).read(timeout=WAIT) == b"again"
    print(json.dumps(report))


if sys.argv[1:] == ["far"]:
    far_side()
else:
    near_side()
