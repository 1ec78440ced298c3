"""How calls fail."""

import enum


class Status(enum.IntEnum):
    """The `keel_status` codes of <keel/base.h>."""

    OK = 0
    INVALID_ARGUMENT = 1
    NOT_FOUND = 2
    UNSUPPORTED = 3
    OUT_OF_MEMORY = 4
    OUT_OF_RANGE = 5
    LIMIT_EXCEEDED = 6
    TIMEOUT = 7
    WOULD_BLOCK = 8
    CANCELLED = 9
    CLOSED = 10
    INVALID_STATE = 11
    UNAVAILABLE = 12
    DEVICE_ERROR = 13
    IO_ERROR = 14
    INTERNAL = 15
    PERMISSION_DENIED = 16
    PEER_CLOSED = 17
    PEER_LOST = 18
    PROTOCOL_ERROR = 19
    TOO_SMALL = 20


_STATUSES = {status.value: status for status in Status}


class Error(Exception):
    """A refused call or a failed command. `status` is a `Status`, or a plain int if the library is newer than this."""

    __module__ = "keel"

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status: Status | int = _STATUSES.get(status, status)
        self.message = message

    def __str__(self) -> str:
        return self.message


def invalid(message: str) -> Error:
    return Error(Status.INVALID_ARGUMENT, message)
