import os
import re
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

from programs import ROOT, SOFTMAX_OUTPUT, output_of


class Installation(unittest.TestCase):
    def test_the_readme_program_builds_with_pkg_config_and_runs(self):
        program = re.search(r"^```c\n(.*?)^```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL | re.MULTILINE)
        self.assertIsNotNone(program, "README.md has no C program")

        stage = Path(self.enterContext(tempfile.TemporaryDirectory()))
        install = ["meson", "install", "-C", os.environ["BUILD"], "--no-rebuild", "--quiet", "--destdir", stage]
        subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
        libdir = f"{stage}{os.environ['LIBDIR']}"
        flags = output_of(
            "pkg-config",
            "--cflags",
            "--libs",
            "keel",
            PKG_CONFIG_LIBDIR=f"{libdir}/pkgconfig",
            PKG_CONFIG_SYSROOT_DIR=stage,
        )

        (stage / "main.c").write_text(program[1], "utf-8")
        compiler = [*shlex.split(os.environ["CC"]), "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
        if os.environ["SANITIZERS"] != "none":
            compiler.append(f"-fsanitize={os.environ['SANITIZERS']}")
        output_of(*compiler, stage / "main.c", "-o", stage / "main", *shlex.split(flags))

        self.assertEqual(output_of(stage / "main", LD_LIBRARY_PATH=libdir), SOFTMAX_OUTPUT)
