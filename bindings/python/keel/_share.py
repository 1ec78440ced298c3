"""Tensors and events shared between processes on one machine."""

from collections.abc import Iterable
from typing import Any, Self, SupportsIndex

from keel import _core
from keel._arguments import named_values, sizes
from keel._device import Device, as_device
from keel._error import invalid
from keel._event import Event, interruptibly
from keel._tensor import Tensor


class Share:
    """An offer of a tensor or an event to other processes. Keep it until they have imported: its token dies with it.

    It is revoked at the end of a `with` block.
    """

    def __init__(self, handle: _core.Share) -> None:
        self._handle = handle
        self.token = handle.token()
        """Short printable text, for `import_tensor` or `import_event`."""

    @property
    def facts(self) -> dict[str, Any]:
        """What keel_share_facts() reports."""
        return self._handle.facts()

    def revoke(self) -> None:
        """Refuses imports from now on. Those already made are not affected."""
        self._handle.revoke()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.revoke()

    def __repr__(self) -> str:
        facts = self.facts  # Not the token, which is a secret.
        return f"<keel.Share, imports: {facts['imports']}{', revoked' if facts['revoked'] else ''}>"


def export_tensor(tensor: Tensor, *, read_only: bool = False, pids: Iterable[SupportsIndex] | None = None) -> Share:
    """Offers a tensor made with `shareable=True` to this user's processes, or to those in `pids`.

    A view exposes all of its storage.
    """
    if not isinstance(tensor, Tensor):
        raise invalid(f"tensor: expected a keel.Tensor made with shareable=True, got {type(tensor).__name__}")
    return Share(_core.tensor_export(tensor._handle, named_values({"read_only": read_only}) | _admitted(pids)))


def export_event(event: Event, *, pids: Iterable[SupportsIndex] | None = None) -> Share:
    """Offers an event to this user's processes, or to those in `pids`."""
    if not isinstance(event, Event):
        raise invalid(f"event: expected a keel.Event, got {type(event).__name__}")
    return Share(_core.event_export(event._handle, _admitted(pids)))


def import_tensor(token: str | bytes, device: Device | str | None = None, *, timeout: float | None = 10) -> Tensor:
    """A tensor of the exporter's memory. `device` has the driver that the exported tensor has."""
    context = as_device(device)
    return Tensor(interruptibly(lambda ns: _core.tensor_import(context._handle, _text(token), ns), timeout), context)


def import_event(token: str | bytes, *, timeout: float | None = 10) -> Event:
    """An event that ends as the exported one does, or with `Status.PEER_LOST` if the exporter's process ends first."""
    return Event(interruptibly(lambda ns: _core.event_import(_text(token), ns), timeout))


def _admitted(pids: Iterable[SupportsIndex] | None) -> dict[str, Any]:
    if pids is not None and not isinstance(pids, Iterable):
        raise invalid(f"pids: expected a list of process ids, got {type(pids).__name__}")
    return {} if pids is None else {"pids": sizes("pids", pids)}


def _text(token: str | bytes) -> str:
    if not isinstance(token, str | bytes):
        raise invalid(f"token: expected the text of a Share's `token`, got {type(token).__name__}")
    return token if isinstance(token, str) else token.decode("ascii", "replace")
