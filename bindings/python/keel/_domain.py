"""Watching and steering the processes that are scheduled together."""

from typing import Any

from keel import _core
from keel._arguments import int64, scheduling_options
from keel._event import interruptibly


class Domain:
    """A view of a domain, by default KEEL_DOMAIN or else "default". To join one, open `Device(domain=name)`."""

    def __init__(self, name: str = "") -> None:
        self._name = name

    @property
    def facts(self) -> dict[str, Any]:
        """What keel_domain_facts() reports, with `members` and their `queues` as lists."""
        facts = _core.domain_facts(self._name)
        members = [member | {"queues": list(member["queues"].values())} for member in facts["members"].values()]
        return facts | {"members": members}

    def steer(self, pid: int, queue_id: int = 0, *, timeout: float | None = 1.0, **options: object) -> None:
        """Changes a process, or one of its queues. The options are those of `Queue.configure`, and `suspended`."""
        arguments = self._name, int64("pid", pid), int64("queue_id", queue_id), scheduling_options(options)
        interruptibly(lambda ns: _core.domain_steer(*arguments, ns), timeout)
