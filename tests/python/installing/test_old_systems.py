"""The build with libstdc++ linked in, and what the binaries ask of glibc."""

import re

import pytest

from installing import builds
from installing.user import BUILD, ROOT, check_plugins, run

# Newer headers ask for these in place of older functions, so a build against glibc 2.17 does not.
CHOSEN_BY_HEADERS = re.compile(
    r"__isoc23_\w+|__libc_single_threaded|[fl]?stat(at)?(64)?|fcntl64|\w+_clock(wait|lock|rdlock|wrlock)"
)


@pytest.fixture(scope="module")
def static(source, tmp_path_factory):
    """The prefix of a build that has libstdc++ linked in."""
    folder = tmp_path_factory.mktemp("static")
    options = (
        f"--prefix={folder}/keel",
        "--libdir=lib",
        "-Dtests=false",
        "-Dfortran=disabled",
        "-Dstatic_libstdcxx=true",
    )
    run("meson", "setup", folder / "build", source, *options, **builds.compilers())
    run("meson", "install", "-C", folder / "build")
    builds.check_borrowing(folder / "build", source)
    return folder / "keel"


def symbols(binary, which):
    return run("nm", "--dynamic", f"--{which}-only", "--format=just-symbols", binary).split()


def test_nothing_needs_the_systems_cxx_runtime(static):
    for binary in [static / "bin/keel", *static.rglob("*.so*")]:
        assert not re.search(r"libstdc\+\+|libgcc_s", run("readelf", "--dynamic", binary)), binary
    check_plugins(static / "bin/keel", static / "lib/keel")


def test_none_of_the_runtime_is_exported(static):
    for library in [static / "lib/libkeel.so.1", *static.glob("lib/keel/*.so")]:
        usual = BUILD / "src" / library.relative_to(static / "lib")
        assert symbols(library, "defined") == symbols(usual, "defined") != []
        assert "STATIC_TLS" not in run("readelf", "--dynamic", library), library


@pytest.mark.parametrize("cases", ["a_thousand_rounds_*", "*unload*", "*outlive*", "a_turkish_*", "*_copies"])
def test_it_is_as_good_a_guest(static, cases):
    """The locale's host has a libstdc++ of its own."""
    library = static / "lib/libkeel.so.1"
    assert "ok 1 " in run(BUILD / "tests/c/guest/guest-suite", KEEL_TEST_LIBRARY=library, KEEL_TEST_FILTER=cases)


def test_every_function_that_is_called_is_in_glibc_2_17():
    def is_old(version):
        return version != "PRIVATE" and tuple(map(int, version.split("."))) <= (2, 17)

    def of_glibc(binary, which):
        return re.findall(r"(\S+?)@+GLIBC_(\S+)", " ".join(symbols(binary, which)))

    # A function that has gained a version keeps its older ones too.
    glibc = [run("cc", f"-print-file-name={name}").strip() for name in ("libc.so.6", "libm.so.6")]
    old = {name for library in glibc for name, version in of_glibc(library, "defined") if is_old(version)}
    assert "pthread_create" in old
    assert "gettid" not in old
    for binary in [BUILD / "src/libkeel.so.1", BUILD / "src/tool/keel", *BUILD.glob("src/keel/*.so")]:
        new = {name for name, version in of_glibc(binary, "undefined") if not is_old(version)} - old
        assert not [name for name in new if not CHOSEN_BY_HEADERS.fullmatch(name)], binary.relative_to(ROOT)
