"""The command, and files as they reach people: cut short, left behind, or of another kind."""

import argparse
import contextlib
import shutil
import zipfile

import numpy as np
import onnx
import pytest

import keel
import keel.onnx
from keel import _export_command

from .support import EXPORTED, assert_like_runtime, model_of

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 1765\n"


@pytest.fixture
def model(tmp_path):
    """A model and its external data, in a folder of their own."""
    folder = tmp_path / "mon modèle"
    folder.mkdir()
    for path in EXPORTED.glob("dense.dynamo.*"):
        shutil.copy(path, folder)
    return folder / "dense.dynamo.onnx"


@pytest.fixture
def data(model):
    return model.with_suffix(".onnx.data")


def test_the_command_names_the_file_after_the_model_and_prints_its_ports(python, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = python("-m", "keel", "export", model, "--variable-batch")
    assert done.returncode == 0, done.stderr
    assert "input  x: f32 [batch 6]" in done.stderr
    assert_like_runtime(model, graph=keel.Graph.load("dense.dynamo.keel"))


def test_a_refusal_leaves_the_old_file(python, tmp_path):
    onnx.save(model_of([("Tan", "x", "y")], {"x": [2]}), tmp_path / "no suffix")
    (output := tmp_path / "old.keel").write_text("old")
    done = python("-m", "keel", "export", tmp_path / "no suffix", "-o", output)
    assert (done.returncode, output.read_text()) == (1, "old")
    assert done.stderr.endswith("  Tan 'y_node': this type of node is not supported\n")


def test_without_the_package_the_command_says_what_to_install(python, model):
    code = "import sys, runpy; sys.modules['onnx'] = None; runpy.run_module('keel', run_name='__main__')"
    done = python("-c", code, "export", model)
    assert done.returncode == 1
    assert "pip install onnx" in done.stderr


def test_the_model_cannot_be_its_own_output(model):
    with pytest.raises(keel.Error, match=r"must end in \.keel"):
        keel.onnx.export(model, model)
    before = model.read_bytes()
    (link := model.with_suffix(".keel")).symlink_to(model)
    for source in (model, link):
        with pytest.raises(keel.Error, match="is the model"):
            keel.onnx.export(source, link)
    assert model.read_bytes() == before


@pytest.mark.parametrize(("name", "output"), [("Net.ONNX", "Net.keel"), ("net_0.25", "net_0.25.keel")])
def test_only_the_suffix_onnx_is_left_out_of_the_default_name(model, name, output, monkeypatch):
    monkeypatch.chdir(model.parent)
    _export_command.add_to((parser := argparse.ArgumentParser()).add_subparsers().add_parser)
    _export_command.run(parser.parse_args(["export", str(model.rename(name))]))
    assert [path.name for path in model.parent.glob("*.keel")] == [output]


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "is empty"),
        (POINTER, "git lfs pull"),
        (b"<!DOCTYPE html>", "a web page"),
        (b"hello\n", "not an ONNX model"),
    ],
)
def test_another_kind_of_file_is_named(model, contents, cause):
    model.write_bytes(contents)
    with pytest.raises(keel.Error, match=cause):
        keel.onnx.convert(model)


def test_a_checkpoint_of_pytorch_is_named(model):
    with zipfile.ZipFile(model, "w") as archive:
        archive.writestr("archive/data.pkl", "")
    with pytest.raises(keel.Error, match=r"torch\.onnx\.export"):
        keel.onnx.convert(model)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(keel.Error, match=r"absent\.onnx cannot be read: No such file"):
        keel.onnx.convert(tmp_path / "absent.onnx")


def test_every_truncation_is_named(model):
    whole = (EXPORTED / "fixed_batch.script.onnx").read_bytes()
    for length in range(1, len(whole)):
        model.write_bytes(whole[:length])
        with pytest.raises(keel.Error, match="is truncated"):
            keel.onnx.convert(model)


@pytest.mark.parametrize("name", ["views.dynamo", "u_net.script"])
def test_a_damaged_byte_gives_a_graph_or_an_error(model, name):
    whole, rng = (EXPORTED / f"{name}.onnx").read_bytes(), np.random.default_rng(0)
    refused = 0
    for _ in range(100):
        damaged = bytearray(whole)
        damaged[rng.integers(len(whole))] ^= 1 << rng.integers(8)
        model.write_bytes(damaged)
        with contextlib.suppress(keel.Error):
            keel.onnx.convert(model)
            continue
        refused += 1
    assert refused > 20


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data.unlink(), "which is missing"),
        (lambda data: data.write_bytes(data.read_bytes()[:-1]), "is truncated"),
        (lambda data: data.write_bytes(POINTER), "is a Git LFS pointer"),
    ],
    ids=["missing", "truncated", "pointer"],
)
def test_spoilt_external_data_is_named(model, data, spoil, cause):
    spoil(data)
    with pytest.raises(keel.Error, match=rf"dense\.dynamo\.onnx\.data,? {cause}"):
        keel.onnx.convert(model)


def test_external_data_may_be_a_link(model, data, tmp_path):
    data.symlink_to(data.rename(tmp_path / "blob"))
    assert_like_runtime(EXPORTED / model.name, graph=keel.onnx.convert(model))


def test_external_data_must_be_named_within_the_folder(model, data, tmp_path):
    data.rename(tmp_path / "outside")
    loaded = onnx.load(model, load_external_data=False)
    for entry in (entry for tensor in loaded.graph.initializer for entry in tensor.external_data):
        entry.value = "../outside" if entry.key == "location" else entry.value
    model.write_bytes(loaded.SerializeToString())
    with pytest.raises(keel.Error, match="outside the model's folder"):
        keel.onnx.convert(model)


def test_a_model_that_was_loaded_without_its_data_is_named(model):
    with pytest.raises(keel.Error, match="without its external data"):
        keel.onnx.convert(onnx.load(model, load_external_data=False))
