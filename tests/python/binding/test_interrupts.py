"""Ctrl-C ends every wait."""

SCRIPT = """
import os, signal, sys, threading, time
import numpy as np
import keel

x = np.ones(4, np.float32)

def held(**options):
    device = keel.Device(threads=1024)
    queue, entered = keel.Queue(device, **options), threading.Event()
    event = queue.occupy(lambda: (entered.set(), release.wait()))
    entered.wait()
    return queue, event

def lonely_rank():
    name, groups = f"interrupts-{os.getpid()}", []
    other = threading.Thread(target=lambda: groups.append(keel.Group.join(name, 1, 2)))
    other.start()
    own = keel.Group.join(name, 0, 2)
    other.join()
    kept.append(groups)
    return own

def outranked():
    held(priority=10)
    return lambda: keel.ops.softmax(x)

def full():
    queue, _ = held(depth=1)
    return queue.record

def given_way():
    queue = keel.Queue()
    queue.suspend()
    return queue.give_way

def long_run():
    vast = np.broadcast_to(x[0], (1 << 14, 1 << 26))
    return lambda: keel.ops.reduce(vast, op="sum", axes=[1])

def world():
    os.environ.update(KEEL_GROUP=f"interrupts-world-{os.getpid()}", KEEL_RANK="0", KEEL_SIZE="2")
    return keel.Group.world

def stopped_exporter():
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        share = keel.export_tensor(keel.empty(1, shareable=True))
        os.write(writer, share.token.encode())
        os.kill(os.getpid(), signal.SIGSTOP)
        os._exit(0)
    token = os.read(reader, 100)
    os.waitpid(child, os.WUNTRACED)
    endings.append(lambda: (os.kill(child, signal.SIGKILL), os.waitpid(child, 0)))
    return lambda: keel.import_tensor(token, timeout=None)

def given(make, use):
    return lambda: (lambda made: lambda: use(made))(make())

WAITS = {
    "import": stopped_exporter,
    "event": lambda: held()[1].wait,
    "synchronize": lambda: held()[0].synchronize,
    "flush": lambda: held()[0].flush,
    "suspend": lambda: held()[0].suspend,
    "device": lambda: held()[0].device.synchronize,
    "close": lambda: held()[0].device.close,
    "give_way": given_way,
    "full queue": full,
    "outranked run": outranked,
    "long run": long_run,
    "accept": lambda: keel.listen("shm:").accept,
    "barrier": lambda: lonely_rank().barrier,
    "collective": given(lonely_rank, lambda group: keel.ops.all_reduce(x, group=group)),
    "large collective": given(lonely_rank, lambda group: keel.ops.all_reduce(np.ones(1 << 18, "f4"), group=group)),
    "split": given(lonely_rank, lambda group: group.split(0)),
    "heap": given(lonely_rank, lambda group: group.heap.allocate(1)),
    "world": world,
}

signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job starts with it ignored.
for name, prepare in WAITS.items():
    release, kept, endings = threading.Event(), [], []
    wait = prepare()
    try:
        threading.Timer(0.03, os.kill, (os.getpid(), signal.SIGINT)).start()
        wait()
        print(name, "returned")
    except KeyboardInterrupt:
        pass
    finally:
        release.set()
        for ending in endings:
            ending()
    assert keel.ops.softmax(x).tolist() == [0.25] * 4
    print(name, file=sys.stderr)
print(len(WAITS))
"""


def test_each_wait_raises_keyboard_interrupt_and_keel_goes_on_working(python):
    process = python("-W", "ignore::DeprecationWarning", "-c", SCRIPT)
    assert (process.returncode, process.stdout) == (0, "18\n"), process.stderr
