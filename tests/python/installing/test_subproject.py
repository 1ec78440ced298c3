"""Keel inside another Meson project."""

import json
import shutil

import pytest

from installing import builds
from installing.user import SOFTMAX_OUTPUT, run, write_c_program, write_fortran_program
from manual.pages import snippet


@pytest.fixture(scope="module")
def project(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("my project")
    shutil.copytree(source, folder / "subprojects/keel", ignore=shutil.ignore_patterns(".git"))
    (folder / "meson.build").write_text(snippet("meson"))
    write_c_program(folder)
    run("meson", "setup", "build", "--force-fallback-for=keel", cwd=folder, **builds.compilers())
    run("ninja", "-C", "build", cwd=folder)
    return folder


def test_the_program_runs_from_the_build_folder(project):
    builds.check_borrowing(project / "build", project / "subprojects/keel", "subprojects/keel")
    assert run(project / "build/app") == SOFTMAX_OUTPUT


def test_the_project_gets_none_of_keels_tests_examples_or_flags(project):
    def introspect(what):
        return json.loads((project / f"build/meson-info/intro-{what}.json").read_text())

    assert introspect("tests") == introspect("benchmarks") == []
    targets = introspect("targets")
    assert sorted(target["name"] for target in targets if target["type"] == "executable") == ["app", "keel"]

    (app,) = (target for target in targets if not target["subproject"])
    flags = app["target_sources"][0]["parameters"]
    assert not [flag for flag in flags if flag.startswith(("-std", "-ffp", "-fvisibility", "-Wextra", "-DKEEL"))]
    folders = {flag.removeprefix(f"-I{project}/").removeprefix("build/") for flag in flags if "subprojects" in flag}
    assert folders == {"subprojects/keel/include"}


def test_installing_the_project_brings_the_library(project, tmp_path):
    run("meson", "install", "-C", project / "build", "--no-rebuild", "--tags=runtime", "--destdir", tmp_path)
    (library,) = tmp_path.rglob("libkeel.so.1")
    assert (library.parent / "keel/keel-driver-cuda.so").exists()
    assert run(tmp_path / "usr/local/bin/app", LD_LIBRARY_PATH=library.parent) == SOFTMAX_OUTPUT


def test_the_projects_own_options_do_not_break_keel(project):
    options = "--force-fallback-for=keel", "--unity=subprojects", "-Dkeel:cpp_std=c++17", "-Dkeel:tool=false"
    run("meson", "setup", "other", *options, cwd=project)
    commands = json.loads((project / "other/compile_commands.json").read_text())
    unit = next(entry for entry in commands if entry["file"].endswith("keel/src/shmem-unity.cpp"))
    run("sh", "-c", unit["command"].replace("-include standard.h", "-fsyntax-only"), cwd=project / "other")


def test_a_fortran_project_gets_the_module(project, tmp_path):
    (tmp_path / "subprojects").symlink_to(project / "subprojects")
    (tmp_path / "meson.build").write_text(snippet("meson", "keel-fortran"))
    write_fortran_program(tmp_path)
    run("meson", "setup", "build", "--force-fallback-for=keel", cwd=tmp_path, **builds.compilers())
    run("ninja", "-C", "build", "app", cwd=tmp_path)
    assert run(tmp_path / "build/app") == SOFTMAX_OUTPUT
