"""`meson install`, after the prefix has moved to a path with spaces."""

import json
import re
import shlex

import pytest

import keel
from installing.user import (
    BUILD,
    ROOT,
    SOFTMAX_OUTPUT,
    attempt,
    build_with_cmake,
    check_plugins,
    run,
    write_c_program,
    write_fortran_program,
)
from manual.pages import snippet


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    stage = tmp_path_factory.mktemp("stage")
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", stage)
    options = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
    first = next(option["value"] for option in options if option["name"] == "prefix")
    moved = (stage / first.lstrip("/")).rename(tmp_path_factory.mktemp("moved") / "my software")
    assert not [path for path in stage.rglob("*") if not path.is_dir()]
    return moved


@pytest.fixture(scope="module")
def libdir(prefix):
    (library,) = prefix.rglob("libkeel.so.1")
    return library.parent


def test_the_command_finds_the_library_and_its_plugins(prefix, libdir):
    check_plugins(prefix / "bin/keel", libdir / "keel")


def test_the_python_package_finds_the_library(prefix, libdir):
    (extension,) = prefix.rglob("_core.*.so")
    assert f"libkeel.so.1 => {extension.parent}/" in run("ldd", extension)


def test_the_headers_are_all_there(prefix):
    assert {path.name for path in prefix.glob("include/keel/*.h")} == {
        path.name for path in ROOT.glob("include/keel/*")
    }


def test_no_binary_searches_a_fixed_folder(prefix):
    for binary in [prefix / "bin/keel", *prefix.rglob("*.so*")]:
        for folders in re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", run("readelf", "--dynamic", binary)):
            assert all(folder.startswith("$ORIGIN") for folder in folders.split(":")), binary


def test_the_readme_program_builds_with_pkg_config(libdir, tmp_path):
    write_c_program(tmp_path)
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "keel", PKG_CONFIG_LIBDIR=libdir / "pkgconfig"))
    run("cc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "main.c", *flags, cwd=tmp_path)
    assert run(tmp_path / "a.out", LD_LIBRARY_PATH=libdir) == SOFTMAX_OUTPUT


def test_it_builds_with_cmake(prefix, tmp_path):
    write_c_program(tmp_path)
    assert run(build_with_cmake(tmp_path, prefix, snippet("cmake", "Keel::keel")) / "app") == SOFTMAX_OUTPUT


def test_cmake_takes_this_version_for_earlier_ones_of_its_major_version(libdir, tmp_path):
    major, minor = map(int, keel.__version__.split(".")[:2])
    serves = {
        "": True,
        f"{major}": True,
        f"{keel.__version__} EXACT": True,
        f"{major}...<{major + 1}": True,
        f"{major}.{minor + 1}": False,
        f"{major + 1}": False,
        f"{major - 1}.9": False,
        "COMPONENTS tool": True,
        "COMPONENTS cobol": False,
        "OPTIONAL_COMPONENTS cobol": True,
    }
    lines = ["cmake_minimum_required(VERSION 3.19)", "project(app NONE)"]
    for request in serves:
        lines += [
            f'set(Keel_DIR "{libdir}/cmake/keel" CACHE PATH "" FORCE)',
            f"find_package(Keel {request} QUIET NO_DEFAULT_PATH)",
        ]
        lines += [f'message(STATUS "[{request}] ${{Keel_FOUND}}")']
    (tmp_path / "CMakeLists.txt").write_text("\n".join(lines))
    answers = re.findall(r"\[(.*)\] (\w+)", run("cmake", "-G", "Ninja", "-B", "build", cwd=tmp_path))
    assert {request: found == "1" for request, found in answers} == serves


def test_the_manual_page_has_the_commands_and_options_that_the_help_has(prefix):
    def options(text, indent):
        heads = re.findall(rf"^ {{{indent}}}((?:-[\w-]+(?: [A-Z]+)?,? ?)+)", text, re.MULTILINE)
        return set(re.findall(r"-[\w-]+", " ".join(heads))) - {"-h", "--help"}

    shown = attempt(
        "groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=999n", "-rIN=7n", prefix / "share/man/man1/keel.1"
    )
    assert (shown.returncode, shown.stderr) == (0, "")
    assert f"Keel {keel.__version__}" in shown.stdout
    general, *parts = re.split(r"^ {3}keel (\w+).*", shown.stdout, flags=re.MULTILINE)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))

    summary = run(prefix / "bin/keel", "--help")
    assert list(sections) == re.findall(r"^  (\w+)", summary, re.MULTILINE)
    assert options(general, 7) == options(summary, 2)
    for command, section in sections.items():
        assert options(section, 7) == options(run(prefix / "bin/keel", command, "--help"), 2) != set(), command


def test_fortran_builds_with_pkg_config(libdir, tmp_path):
    write_fortran_program(tmp_path)
    flags = run("pkg-config", "--cflags", "--libs", "keel-fortran", PKG_CONFIG_LIBDIR=libdir / "pkgconfig")
    run("gfortran", "main.f90", *shlex.split(flags), cwd=tmp_path)
    assert run(tmp_path / "a.out", LD_LIBRARY_PATH=libdir) == SOFTMAX_OUTPUT


@pytest.mark.parametrize("from_source", [False, True])
def test_fortran_builds_with_cmake(prefix, tmp_path, from_source):
    write_fortran_program(tmp_path)
    build = build_with_cmake(
        tmp_path, prefix, snippet("cmake", "Keel::fortran"), f"-DKEEL_FORTRAN_FROM_SOURCE={from_source}"
    )
    assert run(build / "app") == SOFTMAX_OUTPUT
    assert (build / "keel-fortran/keel.mod").exists() == from_source
