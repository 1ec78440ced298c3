"""The plugins of examples/plugins, on one Keel and on two. upgrades/ has copies of different versions."""

import os

import pytest

from hosting.bundles import RMS_NORM, SOFTMAX, bundle, host
from installing.user import BUILD, ROOT, run
from manual.pages import snippet

LIBRARY = BUILD / "src/libkeel.so.1"
IN_C = BUILD / "examples/plugins/softmax_effect.so"
IN_RUST = BUILD / "rust/debug/libnorm_effect.so"
FOUND = {"LD_LIBRARY_PATH": LIBRARY.parent}


@pytest.fixture(scope="module", autouse=True)
def printed():
    """The manual's commands build the plugin in Rust and run the host. Clippy checks it on the way."""
    commands = snippet("sh", "cargo build", "docs/plugins.md")
    linted = {"RUSTC_WORKSPACE_WRAPPER": "clippy-driver", "CLIPPY_ARGS": "-Dwarnings__CLIPPY_HACKERY__"}
    return run("sh", "-ec", commands, cwd=ROOT, CARGO_NET_OFFLINE="true", CARGO_INCREMENTAL=0, **linted)


def check(report, copies):
    assert report["rows"] == [pytest.approx(SOFTMAX, rel=1e-5), pytest.approx(RMS_NORM, rel=1e-5)]
    assert report["copies"] == sorted(map(str, copies))
    assert report["copies_left"] == []


def test_the_example_prints_what_the_manual_says(printed):
    rows = {"softmax, in C": SOFTMAX, "rms_norm, in Rust": RMS_NORM}
    assert printed == "".join(f"{name}: {' '.join(f'{x:.4f}' for x in row)}\n" for name, row in rows.items())
    assert printed == snippet("text", "softmax, in C", "docs/plugins.md")


def test_two_plugins_that_work_at_once_have_the_threads_of_one(tmp_path):
    alone = host("local", IN_C)["tile_threads"]
    if alone == 0:
        pytest.skip("with one core, Keel starts no thread")
    together = host("local", IN_C, IN_RUST, **FOUND)
    check(together, [LIBRARY])
    assert together["tile_threads"] == alone < len(os.sched_getaffinity(0))  # A caller's thread is one of the crew.

    apart = host("local", IN_C, bundle(tmp_path / "own", IN_RUST, LIBRARY, "libkeel-own.so.1"))
    assert apart["tile_threads"] == 2 * alone


def test_a_thousand_rounds_of_both_leave_nothing():
    assert run(BUILD / "tests/c/guest/effect-rounds", IN_C, IN_RUST, **FOUND).startswith("ok 1")


@pytest.mark.parametrize(("way", "used"), [("local", "c"), ("global", "c"), ("namespace", "c rust")])
def test_each_brings_a_copy_under_the_usual_name(way, used, tmp_path):
    report = host(way, bundle(tmp_path / "c", IN_C, LIBRARY), bundle(tmp_path / "rust", IN_RUST, LIBRARY))
    check(report, [tmp_path / folder / LIBRARY.name for folder in used.split()])


@pytest.mark.parametrize("way", ["local", "global"])
def test_each_brings_a_renamed_copy_and_they_may_share_a_domain(way, tmp_path):
    names = {IN_C: "libkeel-0a1b2c3d.so.1", IN_RUST: "libkeel-4e5f6a7b.so.1"}
    plugins = [bundle(tmp_path / plugin.stem, plugin, LIBRARY, name) for plugin, name in names.items()]
    report = host(way, *plugins, KEEL_DOMAIN="plugins", XDG_RUNTIME_DIR=tmp_path)
    check(report, [tmp_path / plugin.stem / name for plugin, name in names.items()])
