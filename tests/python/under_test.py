"""The device that the operators' and models' tests run on."""

import os

DEVICE = os.environ.get("KEEL_TEST_DEVICE", "").strip() or "host"
