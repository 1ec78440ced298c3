"""Further builds of Keel, which would take minutes each if they compiled what build/ already has.

So they borrow its objects, as from a compiler cache, and really configure, link, package and install.
KEEL_TEST_FROM_SCRATCH=1 has them compile everything.
"""

import json
import os
import re
import shlex
from pathlib import Path

from installing.user import BUILD, ROOT

FROM_SCRATCH = bool(os.environ.get("KEEL_TEST_FROM_SCRATCH"))
# Warnings, debug information and assertions, which vary with the kind of build and the version of Meson.
UNIMPORTANT = re.compile(r"-W.*|-g[12]?|-fdiagnostics-color.*|-fpch-preprocess|-DNDEBUG|-D_GLIBCXX_ASSERTIONS=1")


def compilers():
    """The environment for such a build."""
    if FROM_SCRATCH:
        return {}
    borrow = [str(Path(__file__).with_name("borrow.sh")), str(BUILD)]
    return {"CC": shlex.join([*borrow, "gcc"]), "CXX": shlex.join([*borrow, "g++"]), "LDFLAGS": "-Wl,--strip-debug"}


def check_borrowing(build, source, subfolder=""):
    """Each borrowed object would have been compiled with the same flags and the same folders of headers."""
    if FROM_SCRATCH:
        return
    own, lenders = (
        _flags(build, {build / subfolder: "BUILD", source: "SOURCE"}),
        _flags(BUILD, {BUILD: "BUILD", ROOT: "SOURCE"}),
    )
    borrowed = dict(line.split("\t") for line in (build / "borrowed").read_text().splitlines())
    assert len(borrowed) > 30
    for name, lent in borrowed.items():
        assert own[name] == lenders[lent], name


def _flags(build, roots):
    def located(path):
        path = Path(os.path.normpath(build / path))
        if "site-packages" in path.parts:
            return "/".join(path.parts[path.parts.index("site-packages") :])
        return next(
            (f"{name}/{path.relative_to(root)}" for root, name in roots.items() if path.is_relative_to(root)), path
        )

    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text("utf-8")):
        if entry["file"].endswith(".f90"):
            continue
        words = shlex.split(entry["command"])
        words = [word for word in words[: words.index("-MD")] if word[0] == "-" and not UNIMPORTANT.fullmatch(word)]
        levels = [word for word in words if word.startswith("-O")]
        words = [word for word in words if word not in levels] + levels[-1:]
        folders = [re.fullmatch(r"(-I|-isystem)(.+)", word) for word in words]
        flags[entry["output"]] = {
            f"-I{located(folder[2])}" if folder else word for word, folder in zip(words, folders, strict=True)
        }
    return flags
