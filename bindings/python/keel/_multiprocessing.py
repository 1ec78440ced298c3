"""Lets `multiprocessing` send a shareable tensor as a token. `pickle` itself always copies, as a file needs."""

import multiprocessing
import multiprocessing.util
import os
import threading
import time
from multiprocessing.reduction import ForkingPickler
from typing import Any

from keel._error import Error, Status
from keel._share import Share, export_tensor, import_tensor
from keel._tensor import Tensor

_LOOK_AGAIN_SECONDS = 0.05
_LONGEST_EXIT_SECONDS = 10
_AFTER_QUEUES_FLUSH = -10  # A priority of multiprocessing's finalizers. A Queue's feeder is joined at -5.


class _Offers:
    """Shares whose tokens are on their way. A thread holds each until it has been imported, and then ends."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._shares: list[Share] = []
        self._keeper: threading.Thread | None = None

    def add(self, share: Share) -> None:
        with self._lock:
            self._shares.append(share)
            if self._keeper is None:
                self._keeper = threading.Thread(target=self._keep, name="keel-offers", daemon=True)
                self._keeper.start()

    def _keep(self) -> None:
        while True:
            time.sleep(_LOOK_AGAIN_SECONDS)
            with self._lock:
                self._shares = [share for share in self._shares if share.facts["imports"] == 0]
                if not self._shares:
                    self._keeper = None
                    return

    def linger(self) -> None:
        """A worker that sent a result as its last act must still be there when that is received."""
        keeper = self._keeper
        if keeper is not None and multiprocessing.parent_process() is not None:
            keeper.join(_LONGEST_EXIT_SECONDS)


_offers = _Offers()


def _linger_at_exit(_: object = None) -> None:
    multiprocessing.util.Finalize(None, _offers.linger, exitpriority=_AFTER_QUEUES_FLUSH)


def _reduce(tensor: Tensor) -> Any:
    try:
        share = export_tensor(tensor)
    except Error as error:
        if error.status not in (Status.INVALID_ARGUMENT, Status.UNSUPPORTED):
            raise
        return tensor.__reduce__()
    _offers.add(share)
    return _receive, (share.token, tensor.device.name)


def _receive(token: str, device: str) -> Tensor:
    try:
        return import_tensor(token, device)
    except Error as error:
        message = f"a shareable tensor must be received once, while the process that sent it is running: {error}"
        raise Error(error.status, message) from None


ForkingPickler.register(Tensor, _reduce)
os.register_at_fork(after_in_child=lambda: _Offers.__init__(_offers))
# A new process drops the finalizers that it has, and then runs these hooks.
multiprocessing.util.register_after_fork(_offers, _linger_at_exit)
_linger_at_exit()
