"""Saving and loading. The safetensors package is the oracle for the container."""

import os
import stat
import textwrap

import ml_dtypes
import numpy as np
import pytest
import safetensors

import keel
from operators.calls.collectives import alone
from operators.floats import assert_same_bits
from operators.harness import as_arrays, fails, refused

from .corpus import corpus, every_step

CORPUS = corpus()


def results(graph, arguments):
    return as_arrays(graph.compile(group=alone())(**{name: array.copy() for name, array in arguments.items()}))


def holding(**constants):
    graph = keel.Graph()
    for name, array in constants.items():
        graph.constant(name, array)
    return graph


@pytest.mark.parametrize("name", CORPUS)
def test_a_loaded_graph_gives_the_same_bits_and_saves_the_same_bytes(name, tmp_path):
    graph, arguments = CORPUS[name]()
    graph.save(first := tmp_path / "first.keel")
    for source in (first, first.read_bytes()):
        loaded = keel.Graph.load(source)
        assert (loaded.schema, loaded.metadata) == (graph.schema, graph.metadata)
        for result, expected in zip(results(loaded, arguments), results(graph, arguments), strict=True):
            assert_same_bits(result, expected)
        loaded.save(second := tmp_path / "second.keel")
        assert second.read_bytes() == first.read_bytes()


def test_safetensors_reads_every_type_and_layout(tmp_path):
    rng = np.random.default_rng(0)
    types = {"BOOL": bool, "I8": "i1", "U8": "u1", "F16": "f2", "BF16": ml_dtypes.bfloat16, "F32": "f4", "I32": "i4"}
    types |= {"F64": "f8", "I64": "i8"}
    arrays = {name: rng.integers(0, 99, (3, 5)).astype(dtype).T[::-1] for name, dtype in types.items()}
    large = rng.standard_normal((2, 1100, 1000), np.float32)  # Its rows are longer than a piece.
    others = {"scalar": np.array(2, "f4"), "empty": np.zeros((3, 0), "f4"), "large": large.transpose(0, 2, 1)}
    others["broadcast"] = np.broadcast_to(np.arange(3, dtype="f4"), (4, 3))
    holding(**arrays, **others).save(path := tmp_path / "model.keel")

    stored, loaded = dict(safetensors.deserialize(path.read_bytes())), keel.Graph.load(path)
    assert stored.keys() == arrays.keys() | others.keys()
    for name, array in (arrays | others).items():
        assert (stored[name]["dtype"], tuple(stored[name]["shape"])) == (name if name in types else "F32", array.shape)
        assert stored[name]["data"] == array.tobytes()
        constant = np.asarray(loaded.find_constant(name))
        assert (constant.dtype, constant.tobytes(), constant.flags.aligned) == (array.dtype, array.tobytes(), True)


def test_a_tensor_is_stored_once_and_clashing_names_survive(tmp_path):
    tied, graph = np.ones(1000, np.float32), keel.Graph()
    given = [
        ("w", tied),
        ("head", tied),
        ("w", tied * 2),
        ("w#1", tied * 3),
        ("__metadata__", tied * 4),
        ("", tied * 5),
    ]
    for index, (name, array) in enumerate(given):
        graph.output(f"y{index}", graph.constant(name, array))
    graph.save(path := tmp_path / "model.keel")
    assert len(safetensors.deserialize(path.read_bytes())) == 5
    loaded = keel.Graph.load(path)
    assert [y[0] for y in results(loaded, {})] == [1, 1, 2, 3, 4, 5]
    assert loaded.facts["constant_bytes"] == 5 * tied.nbytes
    assert np.asarray(loaded.find_constant("__metadata__"))[0] == 4


def test_metadata_comes_back_exactly(tmp_path):
    values = {
        "ints": (-(2**63), 2**63 - 1),
        "none": (),
        "reals": (0.1, 1e-320, -0.0, 1.0, float("inf"), float("-inf"), float("nan")),
        "whole": 3.0,
        'a "name"\n': '\\ " \r\n \x1b 日本語 😀',
    }
    graph = keel.Graph()
    graph.set_metadata(whole="replaced")
    graph.set_metadata(**values)
    graph.save(path := tmp_path / "model.keel")
    assert repr(keel.Graph.load(path).metadata) == repr(dict(sorted(values.items())))


def test_saving_over_a_loaded_file_keeps_the_graph_its_link_and_its_permissions(tmp_path):
    graph, arguments = every_step()
    graph.save(target := tmp_path / "modèle 1.keel")
    target.chmod(0o640)
    (link := tmp_path / "latest.keel").symlink_to(target.name)
    loaded = keel.Graph.load(link)
    holding(other=np.zeros(3)).save(link)
    assert link.is_symlink()
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    assert list(keel.Graph.load(target).facts["constants"]) == ["other"]
    assert_same_bits(results(loaded, arguments)[0], results(graph, arguments)[0])


def test_a_new_file_follows_the_umask(tmp_path):
    previous = os.umask(0o027)
    try:
        keel.Graph().save(path := tmp_path / "model.keel")
    finally:
        os.umask(previous)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


@pytest.mark.parametrize("killed", [False, True])
def test_a_save_that_fails_or_is_killed_part_way_leaves_the_old_file(killed, tmp_path, python):
    (path := tmp_path / "model.keel").write_bytes(b"old")
    script = f"""
        import resource, signal, sys, numpy, keel
        graph = keel.Graph()
        graph.constant("w", numpy.ones(1 << 20))
        signal.signal(signal.SIGXFSZ, signal.{"SIG_DFL" if killed else "SIG_IGN"})
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (5 << 20, 5 << 20))
        graph.save(sys.argv[1])
    """
    finished = python("-c", textwrap.dedent(script), path)
    assert path.read_bytes() == b"old"
    if killed:
        assert finished.returncode < 0
    else:
        assert "File too large" in finished.stderr
        assert list(tmp_path.iterdir()) == [path]


def test_bad_paths_are_named(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path / "absent" / "model.keel", tmp_path, tmp_path / "pipe", ""):
        for call in (keel.Graph().save, keel.Graph.load):
            with fails(keel.Status.IO_ERROR, "path"):
                call(path)
    with refused("NUL"):
        keel.Graph().save("a\0b")
    assert [path.name for path in tmp_path.iterdir()] == ["pipe"]


MEASURE = """
    import sys, pathlib, numpy, keel
    def status(field):
        return int(pathlib.Path("/proc/self/status").read_text().split(field + ":")[1].split()[0]) * 1024
    path = pathlib.Path(sys.argv[1])
    source = path.read_bytes() if sys.argv[2] == "memory" else path
    keel.run("softmax", numpy.ones(1, "f4"))
    pathlib.Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS")
    op = keel.Graph.load(source).compile()
    op(numpy.zeros(1, "i4"))
    peak = status("VmHWM") - before
    del source
    print(peak, status("VmRSS") - before)
"""


def test_loading_holds_little_more_than_the_weights(tmp_path, python):
    graph, weights = keel.Graph(), np.ones((9, 4096, 2048), np.float16)
    x = graph.node("gather", graph.constant("table", weights[8]), graph.input("token", "i32", "n"))
    for layer in range(8):
        x = graph.node("linear", x, graph.constant(f"w{layer}", weights[layer]))[:, :2048]
    graph.output("y", x)
    graph.save(path := tmp_path / "model.keel")
    for source in ("path", "memory"):
        peak, kept = map(int, python("-c", textwrap.dedent(MEASURE), path, source).stdout.split())
        assert 0.9 * weights.nbytes < peak < 1.15 * weights.nbytes
        assert kept < (0.15 if source == "memory" else 1.15) * weights.nbytes  # The caller's copy has gone.


def test_a_weight_that_is_permuted_and_reshaped_is_still_packed(tmp_path):
    graph, stored = keel.Graph(), np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    weight = graph.constant("w", stored).permute(1, 0, 2).reshape(6, 4)
    graph.output("y", graph.node("linear", graph.input("x", "f32", "n 4"), weight))
    graph.save(path := tmp_path / "model.keel")
    for op in (graph.compile(), graph.compile(), keel.Graph.load(path).compile()):
        assert (op.facts["nodes"], op.facts["constant_bytes"]) == (1, 0)
        np.testing.assert_array_equal(op(np.eye(4, dtype=np.float32)), stored.transpose(1, 0, 2).reshape(6, 4).T)


def test_a_link_to_a_file_that_is_yet_to_be_made_is_followed(tmp_path):
    (link := tmp_path / "latest.keel").symlink_to("real.keel")
    keel.Graph().save(link)
    assert (link.is_symlink(), (tmp_path / "real.keel").is_file()) == (True, True)
    (loop := tmp_path / "loop.keel").symlink_to("loop.keel")
    with fails(keel.Status.IO_ERROR, "links"):
        keel.Graph().save(loop)


def test_a_header_that_exhausts_memory_is_an_error(python):
    script = """
        import resource, struct, keel
        header = b'{"a":[' + b"0," * 10_000_000 + b"0]}"
        contents = struct.pack("<Q", len(header)) + header
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 200_000_000,) * 2)
        try:
            keel.Graph.load(contents)
        except keel.Error as error:
            print(error.status.name)
    """
    assert python("-c", textwrap.dedent(script)).stdout == "OUT_OF_MEMORY\n"
