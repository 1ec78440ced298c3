"""docs/writing-a-driver.md, followed from an empty folder."""

import json
import os
import re
import shutil

from installing.user import BUILD, ROOT, run
from manual.pages import snippet

PAGE = "docs/writing-a-driver.md"


def test_the_toy_builds_from_installed_headers_and_conforms(tmp_path):
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--tags=devel", "--destdir", tmp_path / "stage")
    (description,) = tmp_path.rglob("keel.pc")
    folder = tmp_path / "toy"
    folder.mkdir()
    shutil.copy(ROOT / "examples/driver/toy.c", folder)
    path = f"{BUILD / 'src/tool'}:{os.environ['PATH']}"

    info = run("sh", "-ec", snippet("sh", "toy.c", PAGE), cwd=folder, PKG_CONFIG_LIBDIR=description.parent, PATH=path)
    assert "A toy that fills, copies and adds" in info
    assert "keel" not in run(
        "nm", "--dynamic", "--undefined-only", "--format=just-symbols", folder / "keel-driver-toy.so"
    )

    targets = json.loads((BUILD / "meson-info/intro-targets.json").read_text())
    assert snippet("sh", "meson compile", PAGE).split()[-1] in [target["name"] for target in targets]
    results = run("sh", "-ec", snippet("sh", "conformance-suite", PAGE), cwd=folder, SOURCE=ROOT)
    assert len(re.findall(r"^ok \d+ - \w+$", results, re.MULTILINE)) > 90
    assert "# SKIP unsupported: linear on toy:0: the toy can only fill, copy and add" in results
