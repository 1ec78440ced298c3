"""Tensors and events shared with another Python process."""

import os
import subprocess
import sys

import numpy as np
import pytest

import keel
from keel import Status


def fails(status, text, call, *arguments, **options):
    with pytest.raises(keel.Error, match=text) as caught:
        call(*arguments, **options)
    assert caught.value.status == status


def test_another_process_writes_through_numpy_unless_the_export_is_read_only(python):
    tensor = keel.from_dlpack(np.arange(6, dtype=np.int32).reshape(2, 3)).copy(shareable=True)
    with keel.export_tensor(tensor[:, ::-2]) as part, keel.export_tensor(tensor, read_only=True) as whole:
        script = f"""
import keel, numpy as np
np.asarray(keel.import_tensor({part.token!r}))[:] *= 10
seen = np.asarray(keel.import_tensor({whole.token!r}))
print(seen.tolist(), seen.flags.writeable)
"""
        assert python("-c", script).stdout == "[[0, 1, 20], [30, 4, 50]] False\n"
    assert np.asarray(tensor).tolist() == [[0, 1, 20], [30, 4, 50]]
    assert whole.facts == {"imports": 1, "refusals": 0, "revoked": 1, "read_only": 1, "exposed_bytes": 24}
    assert repr(whole) == "<keel.Share, imports: 1, revoked>"
    fails(Status.PERMISSION_DENIED, "revoked", keel.import_tensor, whole.token)


def test_a_queue_waits_for_another_process_and_its_memory_outlasts_it():
    script = """
import keel, sys
tensor, queue = keel.empty(3, shareable=True), keel.Queue()
queue.callback(sys.stdin.readline)
done = tensor.fill(7, queue)
queue.callback(sys.stdin.readline)
shares = keel.export_tensor(tensor), keel.export_event(done), keel.export_event(queue.record())
print(*(share.token for share in shares), flush=True)
queue.synchronize()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as peer:
        try:
            tensor_token, done_token, never_token = peer.stdout.readline().split()
            theirs, never = keel.import_tensor(tensor_token), keel.import_event(never_token)
            queue, copy = keel.Queue(), keel.empty(3)
            queue.wait_event(keel.import_event(done_token))
            copied = copy.copy_from(theirs, queue)
            fails(Status.TIMEOUT, None, copied.wait, 0.01)
            os.write(peer.stdin.fileno(), b"\n")
            copied.wait(30)
        finally:
            peer.kill()
    fails(Status.PEER_LOST, f"process {peer.pid} has died", never.wait, 30)
    assert np.asarray(copy).tolist() == np.asarray(theirs).tolist() == [7, 7, 7]


def test_pids_admit_only_those_listed():
    tensor = keel.empty((2, 5), "bf16", shareable=True)
    mine, others = keel.export_tensor(tensor, pids={os.getpid()}), keel.export_tensor(tensor, pids=np.array([1]))
    imported = keel.import_tensor(mine.token + "\n", timeout=30)
    assert (imported.dtype, imported.shape) == ("bf16", (2, 5))
    fails(Status.PERMISSION_DENIED, "pids", keel.import_tensor, others.token)
    event = keel.export_event(keel.Queue().record(), pids=[1])
    fails(Status.PERMISSION_DENIED, "pids", keel.import_event, event.token)


def test_mistakes_are_named():
    tensor = keel.empty(2, shareable=True)
    fails(Status.NOT_FOUND, "released the share", keel.import_tensor, keel.export_tensor(tensor).token)
    for text, call, argument, options in [
        ("shareable", keel.export_tensor, keel.empty(2), {}),
        ("shareable", keel.export_tensor, np.zeros(2), {}),
        ("pids", keel.export_tensor, tensor, {"pids": 5}),
        ("pids", keel.export_tensor, tensor, {"pids": []}),
        ("keel.Event", keel.export_event, tensor, {}),
        ("got Share", keel.import_tensor, keel.export_tensor(tensor), {}),
        ("keel1-", keel.import_event, b"\xff\xfe", {}),
    ]:
        fails(Status.INVALID_ARGUMENT, text, call, argument, **options)
