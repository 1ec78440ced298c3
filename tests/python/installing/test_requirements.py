"""What a build says on a machine that lacks something."""

import json

from installing.user import attempt, run


def refusal(source, folder, *options, **variables):
    finished = attempt("meson", "setup", folder / "build", source, *options, **variables)
    assert finished.returncode != 0
    return finished.stdout.partition("ERROR")[2]


def test_missing_libraries_are_named_at_once_with_the_command_that_installs_them(source, tmp_path):
    (tmp_path / "libhwy.pc").write_text("Name: libhwy\nDescription: Too old\nVersion: 0.17.0\n")
    (tmp_path / "fmt.pc").write_text("Name: fmt\nDescription: New enough\nVersion: 9.1.0\n")
    (tmp_path / "Random123").mkdir()
    (tmp_path / "Random123/philox.h").write_text("#error unusable\n")
    message = refusal(source, tmp_path, "-Dtool=false", PKG_CONFIG_LIBDIR=tmp_path, CMAKE="false", CPATH=tmp_path)
    assert "  libhwy 1.0.3 or later\n" in message
    assert "  sudo apt-get install libcmocka-dev libffi-dev libhwy-dev librandom123-dev nlohmann-json3-dev\n" in message
    assert "-Dtests=false" in message


def test_an_old_compiler_is_refused_before_any_work(source, tmp_path):
    pretender = tmp_path / "g++"  # Meson reads the version from the macros.
    pretender.write_text('#!/bin/sh\nexec g++ -w -D__GNUC__=8 "$@"\n')
    pretender.chmod(0o755)
    assert "needs gcc 11 or later, and this is 8." in refusal(source, tmp_path, CXX=pretender)


def test_libraries_in_folders_of_their_own_reach_all_that_includes_them(source, tmp_path):
    """Otherwise a plugin would take the system's {fmt}, and not link with objects that took another."""
    for name in ("fmt", "nlohmann_json"):
        (tmp_path / f"{name}.pc").write_text(f"Name: {name}\nDescription:\nVersion: 9.1\nCflags: -I{tmp_path}/{name}\n")
    run("meson", "setup", tmp_path / "build", source, "-Dtests=false", "-Dfortran=disabled", PKG_CONFIG_PATH=tmp_path)
    commands = json.loads((tmp_path / "build/compile_commands.json").read_text())
    for target, names in {
        "libkeel.so": "fmt nlohmann_json",
        "tool/keel": "fmt nlohmann_json",
        "driver-cuda": "fmt",
    }.items():
        command = next(entry["command"] for entry in commands if target in entry["output"])
        assert all(f"-I{tmp_path}/{name} " in command for name in names.split()), target
