"""Keel's log, as the standard logger "keel"."""

import logging

from keel import _core

_PYTHON_LEVELS = {1: logging.ERROR, 2: logging.WARNING, 3: logging.INFO, 4: logging.DEBUG}  # By KEEL_LOG_... code.
_subscription: _core.Logger | None = None


def set_log_level(level: int | None) -> None:
    """Sends the library's messages of `level` (such as `logging.INFO`) and graver to the logger "keel". None stops.

    Keel's threads never wait for Python, so a message arrives when the next call into Keel returns.
    """
    global _subscription
    codes = [code for code, python_level in _PYTHON_LEVELS.items() if level is not None and python_level >= level]
    _subscription = _core.logger_create(max(codes)) if codes else None
    logging.getLogger("keel").setLevel(logging.NOTSET if level is None else level)


def deliver(code: int, message: str) -> None:
    """Called by the extension module."""
    logging.getLogger("keel").log(_PYTHON_LEVELS[code], "%s", message)
