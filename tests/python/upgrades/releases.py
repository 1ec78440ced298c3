"""The release that the baseline records, and one that is a minor version ahead of the checkout."""

import json
import re
import shlex
import shutil
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from installing.user import BUILD, ROOT, run

SONAME = "libkeel.so.1"
BASE_HEADER = (ROOT / "include/keel/base.h").read_text("utf-8")
MINOR, PATCH = (int(re.search(rf"#define KEEL_VERSION_{part} (\d+)", BASE_HEADER)[1]) for part in ("MINOR", "PATCH"))
NEXT_NODE = f"KEEL_1.{MINOR + 1}"
NEW_FUNCTION = "keel_device_temperature"

# The units that check the version number, or depend on the size of keel_driver or of the Driver that holds one. The
# host driver is not among them: like a plugin, it gives its table's size.
RECOMPILED = ["device-unity.cpp", "loader-unity.cpp"]
NEW_CODE = """
#include "api/base.cpp"
#include "sched/context.h"

keel_status keel_device_temperature(keel_device* device, double* out_temperature) noexcept {
  return keel::guard([&] {
    const keel::Processor& processor = keel::from_handle<keel::Context>(device, "device").processor();
    if (!processor.table().device_temperature) keel::fail(KEEL_UNSUPPORTED, "{} has no thermometer", processor.name());
    processor.driver().check(processor.table().device_temperature(processor.native(), out_temperature));
  });
}
"""


@dataclass(frozen=True)
class Release:
    """A folder with what a user builds against: include/, keel.map and the library."""

    folder: Path
    is_next: bool = False

    @property
    def include(self):
        return self.folder / "include"

    @property
    def library(self):
        return self.folder / SONAME


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert text.count(old) == 1, (path, old)
    path.write_text(text.replace(old, new), "utf-8")


def recorded_nodes():
    """The baseline's version node for each export."""
    symbols = json.loads((ROOT / "abi/baseline/symbols.json").read_text("utf-8"))
    return {name: symbol["node"] for name, symbol in symbols.items() if symbol["node"]}


def hollow(folder, include, nodes, is_next=False):
    """A release whose library has these symbols and does nothing. A program that links to it records only those."""
    shutil.copytree(include, folder / "include")
    members = defaultdict(str)
    for name, node in nodes.items():
        members[node] += f"{name}; "
    (folder / "keel.map").write_text("".join(f"{node} {{ global: {names}}};\n" for node, names in members.items()))
    (folder / "hollow.c").write_text("".join(f"int {name}(void) {{ return 0; }}\n" for name in nodes))
    flags = ["-shared", "-fPIC", f"-Wl,--version-script=keel.map,-soname,{SONAME}"]
    run("cc", *flags, "hollow.c", "-o", SONAME, cwd=folder)
    (folder / "libkeel.so").symlink_to(SONAME)
    return Release(folder, is_next)


def baseline(folder):
    return hollow(folder, ROOT / "abi/baseline/include", recorded_nodes())


def next_minor(folder):
    """The checkout with one more function and one more slot for drivers. Most objects are those in build/."""
    headers = shutil.copytree(ROOT / "include", folder / "include") / "keel"
    edit(headers / "base.h", f"MINOR {MINOR}\n", f"MINOR {MINOR + 1}\n")
    function = f"KEEL_API keel_status {NEW_FUNCTION}(keel_device *device, double *out_temperature) KEEL_NOEXCEPT;"
    edit(headers / "device.h", "KEEL_END_DECLS", f"{function}\nKEEL_END_DECLS")
    slot = "keel_status (*device_temperature)(void *device, double *out_temperature);"
    edit(headers / "driver.h", "} keel_driver;", f"  {slot}\n}} keel_driver;")
    nodes = (ROOT / "abi/keel.map").read_text("utf-8")
    (folder / "keel.map").write_text(f"{nodes}{NEXT_NODE} {{ global: {NEW_FUNCTION}; }};\n")
    (folder / "changed.cpp").write_text("".join(f'#include "{name}"\n' for name in RECOMPILED) + NEW_CODE)

    entries = json.loads((BUILD / "compile_commands.json").read_text("utf-8"))
    parts = (f"src/{SONAME}.p/", "src/libapi.a.p/")
    commands = {(BUILD / entry["file"]).resolve(): entry for entry in entries if entry["output"].startswith(parts)}
    replaced = [commands.pop(BUILD / "src" / name) for name in RECOMPILED]
    flags = [word for word in shlex.split(replaced[0]["command"]) if word.startswith(("-D", "-I", "-std", "-fvis"))]
    objects = [entry["output"] for entry in commands.values() if entry["output"].endswith(".o")]
    run(
        "c++",
        f"-I{folder / 'include'}",
        *flags,
        "-include",
        ROOT / "src/pch/standard.h",
        "-shared",
        "-fPIC",
        f"-Wl,--version-script={folder / 'keel.map'},-soname,{SONAME},--no-undefined,--strip-debug,-z,muldefs",
        folder / "changed.cpp",  # First, so that its functions are the ones that are kept.
        *objects,
        "-o",
        folder / SONAME,
        cwd=BUILD,
    )
    (folder / "libkeel.so").symlink_to(SONAME)
    return Release(folder, is_next=True)
