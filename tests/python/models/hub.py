"""Real models, for the tests that need them."""

import pytest

import keel
from keel import models


def fetch(name):
    """Downloads it, or skips the test if it is neither in the cache nor within reach."""
    try:
        source = models.locate(name)
        source.weight_files()
    except keel.Error as error:
        if error.status != keel.Status.UNAVAILABLE:
            raise
        pytest.skip(str(error))
    return source
