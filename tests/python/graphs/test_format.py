"""Files written here, from docs/files.md alone: one that is right, and many that are wrong in one way."""

import json
import struct

import numpy as np
import pytest
import safetensors.numpy

import keel
from manual.pages import snippet

INVALID, LIMIT = keel.Status.INVALID_ARGUMENT, keel.Status.LIMIT_EXCEEDED


class File:
    def __init__(self):
        self.tensors = {
            "w": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]},
            "spare": {"dtype": "U8", "shape": [3], "data_offsets": [8, 11]},
        }
        self.data = struct.pack("<2f", 10, 20) + b"abc"
        add = {"kind": "node", "op": "elementwise", "attrs": {"op": {"text": "add"}}, "targets": [-1]}
        self.steps = [
            {"kind": "input", "name": "x", "dtype": "f32", "shape": "n 2", "result": 70},
            {"kind": "constant", "name": "offset", "tensor": "w", "result": 5},
            add | {"inputs": [70, 5], "results": [9]},
            add | {"inputs": [9, 70], "results": [8]},
            {"kind": "output", "name": "y", "value": 8},
        ]
        self.metadata = {"stops": {"ints": [1, 2]}, "least": {"real": "-inf"}}
        self.extras = {"keel.format": "1", "keel.writer": "1.7.0", "other.tool": "is ignored"}

    def contents(self):
        extras = {"keel.graph": json.dumps(self.steps), "keel.metadata": json.dumps(self.metadata)} | self.extras
        header = json.dumps(self.tensors | {"__metadata__": extras}).encode()
        return struct.pack("<Q", len(header)) + header + self.data


def assert_refused(contents, status, cause):
    with pytest.raises(keel.Error, match=cause) as caught:
        keel.Graph.load(contents)
    assert caught.value.status == status


def test_a_file_written_from_the_description_runs():
    graph = keel.Graph.load(File().contents())
    assert np.asarray(graph.compile()(np.array([[1, 2]], np.float32))).tolist() == [[12, 24]]
    assert graph.metadata == {"stops": (1, 2), "least": -np.inf}
    assert graph.facts["format_version"] == 1


def test_the_steps_that_the_description_shows_run():
    file = File()
    file.tensors["w"]["shape"] = [1, 2]
    file.steps = json.loads(snippet("json", '"kind"', "docs/files.md"))
    assert np.asarray(keel.Graph.load(file.contents()).compile()(np.array([[1, 2]], np.float32))).tolist() == [[50]]


DAMAGE = {
    "newer": (lambda f: f.extras.update({"keel.format": "2"}), keel.Status.UNSUPPORTED, "format 2.*newer"),
    "no version": (lambda f: f.extras.update({"keel.format": "one"}), INVALID, "keel.format"),
    "cycle": (lambda f: f.steps[2].update(inputs=[70, 8]), INVALID, "step 2.*value 8.*cycle"),
    "own result": (lambda f: f.steps[2].update(inputs=[9, 9]), INVALID, "cycle"),
    "missing step": (lambda f: f.steps.pop(1), INVALID, "value 5"),
    "assigned twice": (lambda f: f.steps[3].update(results=[9]), INVALID, "9 is assigned twice"),
    "results": (lambda f: f.steps[3].update(results=[]), INVALID, "results"),
    "inputs": (lambda f: f.steps[3].update(inputs=[9] * 4), INVALID, "fewer ports"),
    "target": (lambda f: f.steps[3].update(targets=[70]), INVALID, "targets"),
    "no value": (lambda f: f.steps[4].update(value=0), INVALID, "value"),
    "shapes": (lambda f: f.steps[0].update(shape="n 3"), INVALID, "step 2.*broadcasts"),
    "types": (lambda f: f.steps[0].update(dtype="i32"), INVALID, "expected i32"),
    "same name": (lambda f: f.steps[4].update(name="x"), INVALID, "already names"),
    "nul": (lambda f: f.steps[4].update(name="y\0z"), INVALID, "NUL"),
    "operator": (lambda f: f.steps[2].update(op="warp"), keel.Status.NOT_FOUND, "Keel 1.7.0.*'warp'"),
    "attribute": (lambda f: f.steps[2]["attrs"].update(mode={"int": 1}), INVALID, "Keel 1.7.0.*'mode'"),
    "untagged": (lambda f: f.steps[2]["attrs"].update(op="add"), INVALID, "attrs: op"),
    "kind": (lambda f: f.steps[2].update(kind="loop"), INVALID, "'loop'"),
    "field": (lambda f: f.steps[2].update(repeat=2), INVALID, "fields"),
    "no field": (lambda f: f.steps[2].pop("op"), INVALID, "'op' is missing"),
    "fraction": (lambda f: f.steps[4].update(value=8.5), INVALID, "integer"),
    "deep": (lambda f: f.extras.update({"keel.graph": "[" * 200_000 + "]" * 200_000}), INVALID, "8 deep"),
    "key twice": (lambda f: f.extras.update({"keel.metadata": '{"a": {"int": 1}, "a": {"int": 2}}'}), INVALID, "twice"),
    "not json": (lambda f: f.extras.update({"keel.metadata": "{"}), INVALID, "keel.metadata.*JSON"),
    "long list": (lambda f: f.metadata.update(stops={"ints": [0] * 65537}), LIMIT, "65536"),
    "no tensor": (lambda f: f.steps[1].update(tensor="v"), INVALID, "no tensor 'v'"),
    "tensor type": (lambda f: f.tensors["w"].update(dtype="F8_E4M3"), INVALID, "F8_E4M3"),
    "tensor size": (lambda f: f.tensors["w"].update(shape=[3]), INVALID, "'w'.*12 bytes"),
    "negative": (lambda f: f.tensors["w"].update(shape=[-1, -2]), INVALID, "'w'.*shape"),
    "overflow": (lambda f: f.tensors["w"].update(shape=[2**62, 4, 2]), LIMIT, "'w'"),
    "overlap": (lambda f: f.tensors["spare"].update(data_offsets=[7, 10]), INVALID, "overlaps"),
    "gap": (lambda f: f.tensors["spare"].update(data_offsets=[9, 12]), INVALID, "gap"),
    "surplus": (lambda f: f.tensors.pop("spare"), INVALID, "3 bytes too many"),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_damage_is_refused_with_its_cause(name):
    damage, status, cause = DAMAGE[name]
    damage(file := File())
    assert_refused(file.contents(), status, cause)


def test_every_truncation_is_called_one(tmp_path):
    contents = File().contents()
    for length in range(len(contents)):
        assert_refused(contents[:length], INVALID, "truncated")
    for length in (0, 100, len(contents) - 1):
        (path := tmp_path / "cut.keel").write_bytes(contents[:length])
        assert_refused(path, INVALID, "cut.keel.*truncated")


def test_other_files_are_told_apart():
    assert_refused(safetensors.numpy.save({"w": np.zeros(2)}, {"format": "pt"}), INVALID, "no graph.*export")
    assert_refused(b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", INVALID, "Git LFS")
    assert_refused(b"GGUF\3\0\0\0" + bytes(99), INVALID, "no Keel model")
    assert_refused(struct.pack("<Q", 100_000_001) + b"{}", LIMIT, "100000000")
