"""Devices, schemas, drivers and the log."""

import logging
import re
from pathlib import Path

import numpy as np
import pytest

import keel
from keel import Status

HEADERS = Path(__file__).parents[3] / "include/keel"


def constants(header):
    return {
        name: int(value) for name, value in re.findall(r"#define KEEL_(\w+) (\d+)\b", (HEADERS / header).read_text())
    }


def test_statuses_types_and_version_are_those_of_the_headers():
    base = constants("base.h")
    assert keel.__version__ == ".".join(str(base.pop(f"VERSION_{part}")) for part in ("MAJOR", "MINOR", "PATCH"))
    assert {status.name: status.value for status in Status} == base
    types = {name: code for name, code in constants("tensor.h").items() if "_" not in name}
    assert {dtype.name: code for code, dtype in enumerate(keel.DType, start=1)} == types


def test_a_device_takes_options_and_reports_facts():
    slowest = keel.Device().facts["isas"].split()[-1]
    device = keel.Device("host", threads=1, isa=slowest)
    assert (device.facts["threads"], device.facts["isa"], device.host_memory) == (1, slowest, True)
    with pytest.raises(keel.Error, match="thread_count"):
        keel.Device("host", thread_count=1)


def test_a_closed_device_takes_no_work_and_its_name_still_does():
    x = keel.run("fill", shape=[2])
    x.device.close()
    with pytest.raises(keel.Error) as raised:
        keel.run("softmax", x)
    assert raised.value.status == Status.CLOSED
    np.testing.assert_array_equal(keel.run("softmax", x, device="host"), [0.5, 0.5])


def test_the_host_driver_is_listed():
    assert keel.drivers()["drivers"]["host"]["available"] == 1


def test_a_schema_describes_its_operator():
    schema = keel.schema("rms_norm")
    assert [(port.name, port.optional) for port in schema.outputs] == [("y", False), ("sum", True), ("scale", True)]
    assert set(schema.inputs[0].dtypes) == {"f32", "f16", "bf16"}
    assert (schema.attrs[0].name, schema.attrs[0].kind, schema.attrs[0].default) == ("epsilon", "real", 1e-6)
    assert schema.since == (1, 0)
    kind = keel.schema("activation").attrs[0]
    assert (kind.required, kind.default, "silu" in kind.choices) == (True, None, True)
    assert "rms_norm" in [listed.name for listed in keel.schemas()]


def test_messages_reach_logging_from_the_chosen_level_until_stopped(caplog):
    def fail_a_command():
        with keel.Device() as device:
            queue = keel.Queue(device)
            keel.run("gather", np.zeros(1, np.float32), np.array([5]), queue=queue)
            with pytest.raises(keel.Error):
                queue.synchronize()

    keel.set_log_level(logging.ERROR)
    try:
        fail_a_command()
    finally:
        keel.set_log_level(None)
    fail_a_command()
    assert [(record.name, record.levelname) for record in caplog.records] == [("keel", "ERROR")]
    assert "index" in caplog.text
