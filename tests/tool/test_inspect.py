import json
import os
import struct
import tempfile
import unittest
from pathlib import Path

from programs import keel, keel_json, run

STEPS = [
    {"kind": "input", "name": "x", "dtype": "f32", "shape": "tokens 2", "result": 1},
    {"kind": "state", "name": "cache\n\x1b[2J", "dtype": "f16", "shape": "blocks 16", "result": 2},
    {"kind": "constant", "name": "w", "tensor": "w", "result": 3},
    {"kind": "node", "op": "linear", "attrs": {}, "inputs": [1, 3], "targets": [-1], "results": [4]},
    {"kind": "slice", "value": 4, "range": [0, 1, 9, 1], "result": 5},
    {"kind": "output", "name": "y", "value": 5},
]
METADATA = {"context_length": {"int": 64}, "template": {"text": "é\n" * 500}}


class Inspect(unittest.TestCase):
    def setUp(self):
        extras = {"keel.format": "1", "keel.writer": "1.0.0", "keel.graph": json.dumps(STEPS)}
        weight = {"dtype": "F16", "shape": [3, 2], "data_offsets": [0, 12]}
        header = json.dumps({"w": weight, "__metadata__": extras | {"keel.metadata": json.dumps(METADATA)}}).encode()
        self.path = Path(self.enterContext(tempfile.TemporaryDirectory()), "a model.keel")
        self.path.write_bytes(struct.pack("<Q", len(header)) + header + bytes(12))

    def test_json(self):
        self.assertEqual(
            keel_json("inspect", self.path),
            {
                "inputs": [{"name": "x", "dtype": "f32", "shape": ["tokens", 2]}],
                "outputs": [{"name": "y", "dtype": "f32", "shape": [None, 3]}],
                "state": [{"name": "cache\n\x1b[2J", "dtype": "f16", "shape": ["blocks", 16]}],
                "metadata": {"context_length": 64, "template": "é\n" * 500},
                "format_version": 1,
                "constants": {"w": {"dtype": "f16", "shape": [3, 2], "bytes": 12}},
                "constant_bytes": 12,
                "nodes": 1,
                "operators": {"linear": 1},
            },
        )

    def test_text_is_short_and_the_files_own_stays_text(self):
        text = keel("inspect", self.path)
        for line in ("x  f32[tokens, 2]", "y  f32[?, 3]", r"cache\n\u001b[2J  f16[blocks, 16]", "(1500 bytes)"):
            self.assertIn(line, text)
        self.assertNotIn("f16[3, 2]", text)
        self.assertIn("w  f16[3, 2]", keel("inspect", "--constants", self.path))

    def test_a_bad_file_fails_with_the_cause(self):
        self.path.write_bytes(self.path.read_bytes()[:-1])
        finished = run(os.environ["KEEL"], "inspect", self.path)
        self.assertEqual((finished.returncode, finished.stdout), (1, ""))
        self.assertRegex(finished.stderr, "a model.keel.*truncated")

    def test_nor_does_an_error_pass_the_files_text_to_the_terminal(self):
        self.path.write_bytes(
            self.path.read_bytes().replace(b'"w": {"dtype": "F16", ', b'"\\u001b":{"dtype":"",'.ljust(22))
        )
        finished = run(os.environ["KEEL"], "inspect", self.path)
        self.assertIn(r"the tensor '\x1b'", finished.stderr)
