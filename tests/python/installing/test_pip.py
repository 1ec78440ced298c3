"""pip builds Keel in isolation, and installs it in an environment that has nothing else."""

import json
import shlex
import shutil
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest

from installing import builds
from installing.user import (
    BUILD,
    ROOT,
    SOFTMAX_OUTPUT,
    attempt,
    build_with_cmake,
    check_plugins,
    run,
    write_c_program,
)
from manual.pages import snippet
from models import checkpoints

PIP = sys.executable, "-m", "pip", "--disable-pip-version-check"


@pytest.fixture(scope="module")
def index():
    """Options by which pip takes what Keel declares from a folder, so that only the first run needs a network."""
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    wanted = [*settings["build-system"]["requires"], *settings["project"]["dependencies"], "patchelf"]
    wanted.append(f"nanobind=={version('nanobind')}")  # As in the borrowed objects.
    folder = BUILD / "wheelhouse"
    record = folder / "requirements.txt"
    if not record.exists() or record.read_text().splitlines() != wanted:
        shutil.rmtree(folder, ignore_errors=True)
        run(*PIP, "download", "--dest", folder, *wanted)
        record.write_text("\n".join(wanted))
    return "--no-index", "--find-links", folder


def install(folder, *arguments, **variables):
    venv = folder / "my environment"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(*PIP, "--python", venv / "bin/python", "install", "--no-compile", *arguments, **variables)
    return venv


@pytest.fixture(scope="module")
def from_wheel(source, index, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = folder / "build"
    run(
        *PIP,
        "wheel",
        *index,
        "--no-deps",
        f"--config-settings=build-dir={build}",
        source,
        cwd=folder,
        **builds.compilers(),
    )
    builds.check_borrowing(build, source)
    shutil.rmtree(build)
    (wheel,) = folder.glob("keel-*.whl")
    return install(folder, *index, wheel)


@pytest.fixture(scope="module")
def from_git(source, index, tmp_path_factory):
    """Its commands to the compiler are the wheel's, which are checked."""
    return install(tmp_path_factory.mktemp("git"), *index, f"git+{source.as_uri()}", **builds.compilers())


@pytest.fixture(params=["from_wheel", "from_git"])
def venv(request):
    return request.getfixturevalue(request.param)


def prefix_of(venv):
    prefix = Path(run(venv / "bin/python", "-m", "keel", "--prefix").removesuffix("\n"))
    assert prefix.is_relative_to(venv)
    return prefix


def test_generate_gives_the_tokens_of_transformers(venv, checkpoint, tmp_path):
    folder = checkpoint()
    expected = json.loads((ROOT / "tests/python/models/recorded_tiny.json").read_text())["llama"]["tokens"]
    prompt = checkpoints.prompt(checkpoints.RECIPES["llama"].prompt_length)
    script = "import sys; from keel import models; print(list(models.generate(models.load(sys.argv[1]), {}, {})))"
    assert run(venv / "bin/python", "-c", script.format(prompt, len(expected)), folder) == f"{expected}\n"

    command = "-m", "keel", "generate", "--model", folder, "--max-tokens", "12", "--json", "Why?"
    installed = json.loads(run(venv / "bin/python", *command, cwd=tmp_path))
    assert installed["tokens"] == json.loads(run(sys.executable, *command))["tokens"] != []


def test_the_command_finds_the_plugins_and_shims(venv):
    check_plugins(venv / "bin/keel", prefix_of(venv) / "lib/keel")


def test_a_program_starts_as_it_would_from_the_real_command(from_wheel, tmp_path):
    def start(keel):
        script = 'grep SigIgn /proc/self/status; echo "$0"; exit 7'
        finished = attempt(keel, "run", "sh", "-c", script, "two words", XDG_RUNTIME_DIR=tmp_path)
        return finished.returncode, finished.stdout

    assert start(from_wheel / "bin/keel") == start(BUILD / "src/tool/keel")
    assert start(from_wheel / "bin/keel")[0] == 7


def test_the_package_has_all_of_its_sources(from_wheel):
    def files(package):
        return {path.relative_to(package) for path in package.rglob("*") if path.suffix in (".py", ".pyi", ".typed")}

    assert files(prefix_of(from_wheel).parent) == files(ROOT / "bindings/python/keel")


def test_c_programs_build_against_the_wheel(from_wheel, tmp_path):
    prefix = prefix_of(from_wheel)
    write_c_program(tmp_path)
    flags = run("pkg-config", "--cflags", "--libs", "keel", PKG_CONFIG_LIBDIR=prefix / "lib/pkgconfig")
    run("cc", "main.c", *shlex.split(flags), cwd=tmp_path)
    assert run(tmp_path / "a.out") == SOFTMAX_OUTPUT
    assert run(build_with_cmake(tmp_path, prefix, snippet("cmake", "Keel::keel")) / "app") == SOFTMAX_OUTPUT
