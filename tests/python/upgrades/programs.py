"""Builds clients and plugins against a release. None has a search path, so each runs on the library it is given."""

import shutil
import sys
from pathlib import Path

from installing.user import BUILD, ROOT, run

HERE = Path(__file__).parent
TOY = ROOT / "examples/driver/toy.c"


def _cc(release, *arguments):
    run("cc", "-Werror", f"-I{release.include}", *["-DNEXT"] * release.is_next, *arguments, cwd=release.folder)


def c_client(release):
    _cc(release, HERE / "client.c", "-L.", "-lkeel", "-o", "c")
    return release.folder / "c"


def generate_bindings(release):
    """The raw layers, as that release would have shipped them."""
    shutil.copytree(ROOT / "bindings/rust/keel-sys/src", release.folder / "bindings/rust/keel-sys/src")
    paths = {"include": release.include, "map": release.folder / "keel.map", "output": release.folder}
    options = [f"--{name}={path}" for name, path in paths.items()]
    languages = ["--language=fortran", "--language=rust"]
    run(sys.executable, ROOT / "bindings/generate", *languages, f"--library={BUILD}/src/libkeel.so.1", *options)


def fortran_client(release):
    sources = ["bindings/fortran/src/keel_c.f90", HERE / "client.F90"]
    flags = ["-std=f2018", "-Wall", "-Werror", *["-DNEXT"] * release.is_next]
    run("gfortran", *flags, *sources, "-L.", "-lkeel", "-o", "fortran", cwd=release.folder)
    return release.folder / "fortran"


def rust_client(release, way):
    """`way` is "linked" or "loading"."""
    flags = ["--edition=2021", "-L.", *{"linked": ["-lkeel"], "loading": ['--cfg=feature="load"']}[way]]
    crate = f"libkeel_sys_{way}.rlib"
    source = "bindings/rust/keel-sys/src/lib.rs"
    run("rustc", *flags, "--crate-type=lib", "--crate-name=keel_sys", source, "-o", crate, cwd=release.folder)
    flags += ["-Dwarnings", "-Cstrip=debuginfo", f"--extern=keel_sys={crate}", *["--cfg=next"] * release.is_next]
    run("clippy-driver", *flags, HERE / "client.rs", "-o", f"rust-{way}", cwd=release.folder)
    return release.folder / f"rust-{way}"


def clients(release):
    generate_bindings(release)
    return {
        "c": c_client(release),
        "fortran": fortran_client(release),
        "rust-linked": rust_client(release, "linked"),
        "rust-loading": rust_client(release, "loading"),
    }


def driver(release, folder):
    _cc(release, "-shared", "-fPIC", TOY, "-lm", "-o", folder / "keel-driver-old.so")


def next_drivers(release, folder, versions):
    """A driver with the new slot for each name, which says that it needs that version."""
    _cc(release, "-c", "-fPIC", "-Dkeel_driver_entry=toy_entry", TOY)
    for name, version in versions.items():
        inputs = [f"-DNEEDS_VERSION={version}", HERE / "next_driver.c", "toy.o", "-lm"]
        _cc(release, "-shared", "-fPIC", *inputs, "-o", folder / f"keel-driver-{name}.so")


def next_effect(release):
    _cc(release, "-c", "-fPIC", "-Dplugin_effect=plain_effect", ROOT / "examples/plugins/softmax_effect.c")
    _cc(release, "-shared", "-fPIC", HERE / "next_effect.c", "softmax_effect.o", "-L.", "-lkeel", "-o", "effect.so")
    return release.folder / "effect.so"
