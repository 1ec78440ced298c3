"""Binaries of one release on the library of another."""

import re

import pytest

from hosting.bundles import SOFTMAX, bundle, host, try_hosting
from installing.user import BUILD, attempt, run
from upgrades import programs, releases
from upgrades.releases import MINOR, NEW_FUNCTION, NEXT_NODE, PATCH, Release

CURRENT = Release(BUILD / "src")
VERSION = 1_000_000 + 1000 * MINOR + PATCH
NEXT_VERSION = VERSION + 1000
NUMBERS = ["1.5", "2.0", "3.5", "4.0", "5.5", "6.0"]  # A half is added to every other one of 1 to 6.
OLD_EFFECT = BUILD / "examples/plugins/softmax_effect.so"

each_client = pytest.mark.parametrize("client", ["c", "fortran", "rust-linked", "rust-loading"])


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    return releases.baseline(tmp_path_factory.mktemp("baseline"))


@pytest.fixture(scope="module")
def following(tmp_path_factory):
    return releases.next_minor(tmp_path_factory.mktemp("next"))


@pytest.fixture(scope="module")
def old_clients(baseline):
    return programs.clients(baseline)


@pytest.fixture(scope="module")
def new_clients(following):
    return programs.clients(following)


@pytest.fixture(scope="module")
def drivers(baseline, following, tmp_path_factory):
    """`old` is the baseline's. `tolerant` and `demanding` have the longer table, and only the latter insists on it."""
    folder = tmp_path_factory.mktemp("drivers")
    programs.driver(baseline, folder)
    programs.next_drivers(following, folder, {"tolerant": 1_000_000, "demanding": NEXT_VERSION})
    return folder


@pytest.fixture(scope="module")
def new_effect(following):
    return programs.next_effect(following)


def start(program, release, device="host", drivers=""):
    return attempt(program, device, LD_LIBRARY_PATH=release.folder, KEEL_PLUGIN_PATH=drivers)


def assert_works(finished, version, *more):
    assert (finished.returncode, finished.stderr) == (0, "")
    assert finished.stdout.splitlines() == [f"version {version}", *NUMBERS, *more]


def assert_refused_at_start(finished, reason):
    assert (finished.returncode, finished.stdout) == (1, "")
    assert reason in finished.stderr


def test_the_frozen_headers_are_those_of_the_recorded_symbols(baseline):
    code = "".join(path.read_text("utf-8") for path in baseline.include.glob("keel/*.h"))
    assert set(re.findall(r"^KEEL_API [^(;]*?(\w+)\(", code, re.MULTILINE)) == set(releases.recorded_nodes())


@each_client
@pytest.mark.parametrize("device", ["host", "old"])
def test_the_baselines_binaries_run_on_this_library_and_the_next(client, device, old_clients, following, drivers):
    assert_works(start(old_clients[client], CURRENT, device, drivers), VERSION)
    assert_works(start(old_clients[client], following, device, drivers), NEXT_VERSION)


@each_client
def test_a_new_binary_reaches_the_new_slot_on_the_next_library(client, new_clients, following, drivers):
    for device in ("tolerant", "demanding"):
        assert_works(start(new_clients[client], following, device, drivers), NEXT_VERSION, "36.6")


@each_client
def test_a_new_binary_on_this_library_does_not_start_and_says_why(client, new_clients):
    reason = f"{CURRENT.library}: version `{NEXT_NODE}' not found (required by {new_clients[client]})"
    if client == "rust-loading":
        reason = f"needs version 1.{MINOR + 1} or a later 1.x, and that is 1.{MINOR}, which lacks {NEW_FUNCTION}"
    assert_refused_at_start(start(new_clients[client], CURRENT), reason)


def test_new_headers_alone_do_not_ask_for_the_new_library(following, tmp_path):
    release = releases.hollow(tmp_path, following.include, releases.recorded_nodes() | {NEW_FUNCTION: NEXT_NODE})
    assert_works(start(programs.c_client(release), CURRENT), VERSION)


@pytest.mark.parametrize("device", ["host", "old"])
def test_a_shorter_table_lacks_the_new_slot(device, new_clients, following, drivers):
    finished = start(new_clients["c"], following, device, drivers)
    assert finished.returncode == 1
    assert re.fullmatch(rf"{device}(:0)? has no thermometer\n", finished.stderr)


def test_a_longer_table_works_on_this_library_unless_it_needs_the_next(old_clients, drivers):
    assert_works(start(old_clients["c"], CURRENT, "tolerant", drivers), VERSION)
    finished = start(old_clients["c"], CURRENT, "demanding", drivers)
    assert finished.returncode == 1
    assert f"is too new: it needs Keel 1.{MINOR + 1}.{PATCH}, and this is 1.{MINOR}.{PATCH}" in finished.stderr


def test_plugins_that_bring_two_versions_under_one_name_need_the_newer_first(following, new_effect, tmp_path):
    old = bundle(tmp_path / "old", OLD_EFFECT, CURRENT.library)
    new = bundle(tmp_path / "new", new_effect, following.library)
    report = host("local", new, old)
    assert report["copies"] == [f"{tmp_path}/new/libkeel.so.1"]
    assert report["rows"] == [pytest.approx(SOFTMAX, rel=1e-5)] * 2
    assert f"old/libkeel.so.1: version `{NEXT_NODE}' not found" in try_hosting("local", old, new).stderr
    assert len(host("namespace", old, new)["copies"]) == 2


def test_renamed_versions_stay_apart_unless_the_older_is_global(following, new_effect, tmp_path):
    old = bundle(tmp_path / "old", OLD_EFFECT, CURRENT.library, "libkeel-old.so.1")
    new = bundle(tmp_path / "new", new_effect, following.library, "libkeel-new.so.1")
    for way, plugins in [("local", (old, new)), ("local", (new, old)), ("global", (new, old))]:
        assert host(way, *plugins)["rows"] == [pytest.approx(SOFTMAX, rel=1e-5)] * 2

    # The new plugin's calls then go to the old copy, all but the one that it lacks.
    message = try_hosting("global", old, new, KEEL_LOG="error").stderr
    assert "KEEL_INVALID_ARGUMENT" in message
    assert re.search(r"another copy of Keel, \S+/libkeel-old.so.1, and the call reached \S+/libkeel-new.so.1", message)


# Each of these breaks something, to show that the checks above would notice.


@each_client
def test_a_library_that_does_nothing_fails_the_check(client, old_clients, baseline):
    finished = start(old_clients[client], baseline)
    with pytest.raises(AssertionError):
        assert_works(finished, 0)


@each_client
def test_a_library_that_dropped_a_function_fails_the_check(client, old_clients, baseline, tmp_path):
    nodes = {name: node for name, node in releases.recorded_nodes().items() if name != "keel_tensor_wrap"}
    finished = start(old_clients[client], releases.hollow(tmp_path, baseline.include, nodes))
    assert finished.returncode != 0
    assert "keel_tensor_wrap" in finished.stderr


@pytest.mark.parametrize(
    ("header", "old", "new"),
    [
        ("attr.h", "KEEL_ATTR_REAL 2", "KEEL_ATTR_REAL 1"),
        ("tensor.h", "*shape;\n  const int64_t *strides;", "*strides;\n  const int64_t *shape;"),
        ("driver.h", "  void (*device_rest)(void *device);\n", ""),
    ],
)
def test_a_changed_constant_field_or_slot_fails_the_check(header, old, new, baseline, tmp_path):
    """The baseline is what is changed, since to a binary that is the same as a changed library."""
    release = releases.hollow(tmp_path, baseline.include, releases.recorded_nodes())
    releases.edit(release.include / "keel" / header, old, new)
    programs.driver(release, tmp_path)
    finished = start(programs.c_client(release), CURRENT, "old", tmp_path)
    with pytest.raises(AssertionError):
        assert_works(finished, VERSION)


def test_a_new_function_in_an_old_node_fails_only_once_it_is_called(following, tmp_path):
    nodes = releases.recorded_nodes() | {NEW_FUNCTION: "KEEL_1.0"}
    program = programs.c_client(releases.hollow(tmp_path, following.include, nodes, is_next=True))
    assert NEXT_NODE not in run("readelf", "--version-info", program)
    with pytest.raises(AssertionError):
        assert_refused_at_start(start(program, CURRENT), "not found")
