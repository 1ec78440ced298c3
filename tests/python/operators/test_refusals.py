"""A bad shape, type or attribute is refused by name before anything runs. Each case spoils one valid call."""

import numpy as np
import pytest

import keel

from .calls import SPOILT, valid_call
from .harness import as_arrays, refused

OPERATORS = [schema.name for schema in keel.schemas()]


def call(operator, **changes):
    arguments = {name: value for name, value in (valid_call(operator) | changes).items() if value is not None}
    arguments.setdefault("out", arguments.pop("state", None))
    return as_arrays(keel.run(operator, **arguments))


@pytest.mark.parametrize("operator", OPERATORS)
def test_every_operator_has_a_valid_call_and_spoilt_ones(operator):
    assert all(np.isfinite(result).all() for result in call(operator))
    assert any(case[0] == operator for case in SPOILT)


@pytest.mark.parametrize(
    ("operator", "name", "changes"), SPOILT, ids=[f"{op}-{name}-{n}" for n, (op, name, _) in enumerate(SPOILT)]
)
def test_refusal(operator, name, changes):
    with refused(name):
        call(operator, **changes)
