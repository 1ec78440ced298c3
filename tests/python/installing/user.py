"""A user who has only the manual, and none of the checkout's settings."""

import json
import os
import subprocess
from pathlib import Path

from manual.pages import ROOT, snippet

BUILD = ROOT / "build"
SOFTMAX_OUTPUT = "softmax(1, 2, 3, 4) = 0.0321 0.0871 0.2369 0.6439\n"  # e^k / (e + e^2 + e^3 + e^4)


def attempt(*command, cwd="/", **variables):
    hidden = ("KEEL_", "LD_", "PYTHON", "PKG_CONFIG")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
    environment |= {name: str(value) for name, value in variables.items()}
    return subprocess.run(command, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def run(*command, **options):
    """What a command prints, which must succeed."""
    finished = attempt(*command, **options)
    assert finished.returncode == 0, f"{command}:\n{finished.stdout[-4000:]}{finished.stderr[-4000:]}"
    return finished.stdout


def write_c_program(folder):
    (folder / "main.c").write_text(snippet("c", page="README.md"), "utf-8")


def build_with_cmake(folder, prefix, lists, *options):
    """Gives the folder of the programs."""
    (folder / "CMakeLists.txt").write_text(lists)
    run("cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", *options, cwd=folder)
    run("cmake", "--build", "build", cwd=folder)
    return folder / "build"


def plugins_found(keel):
    """The files that `keel info` loaded. A plugin that cannot be loaded has no description."""
    info = json.loads(run(keel, "info", "--json"))
    entries = info["drivers"] + info["transports"]
    return {Path(entry["path"]).resolve() for entry in entries if entry["path"] and entry["description"]}


def built(pattern):
    """The names of such plugins or shims in build/."""
    names = {path.name for path in (BUILD / "src/keel").glob(pattern + ".so")}
    assert names
    return names


def check_plugins(keel, folder):
    """The command loads every plugin that was built, and hands out the shims, from that folder."""
    assert plugins_found(keel) == {folder / name for name in built("keel-driver-*") | built("keel-transport-*")}
    assert {path.name for path in folder.glob("keel-shim-*")} == built("keel-shim-*")
    for shim in folder.glob("keel-shim-*"):
        assert "not found" not in run("ldd", shim)


def write_fortran_program(folder):
    (folder / "main.f90").write_text("""
program main
  use keel
  implicit none
  real, target :: row(4) = [1, 2, 3, 4]
  type(keel_device) :: host
  type(keel_tensor) :: x
  call host%open()
  call x%wrap(host, row)
  call keel_softmax(x, x)
  print '(a, 4f7.4)', 'softmax(1, 2, 3, 4) =', row
end program
""")
