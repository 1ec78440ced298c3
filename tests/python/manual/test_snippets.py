"""Every fenced block of the manual is run, here or by another test, or says why it cannot be. See docs/testing.md."""

import ast
import contextlib
import functools
import re
import shlex
import sys
from pathlib import Path

import pytest

from installing.user import BUILD, run
from manual import scratch
from manual.pages import GENERATED, PAGES, ROOT, Block, blocks, find, read, snippet

SURROUNDINGS = Path(__file__).with_name("surroundings")
EXCUSES = {
    *(f"needs {what}" for what in ("a GPU", "an NPU", "root", "a cluster", "a network", "PyTorch")),
    "takes too long",
    "is CI's own command",
    "changes the checkout",
    "names a process of yours",
    "is a sample of output",
    "is a formula",
}
FILE_NAME = re.compile(r"(?:/\*|#) (\w+\.(?:c|h|py))(?: \*/)?\n")


@functools.cache
def run_elsewhere():
    """The blocks that tests take with snippet(), and those that are Rust's doctests."""
    assert '#[doc = include_str!("../../../../docs/rust.md")]' in read("bindings/rust/keel/src/lib.rs")
    taken = {block for block in blocks("docs/rust.md") if block.language == "rust"}
    for path in (ROOT / "tests/python").rglob("*.py"):
        source = path.read_text("utf-8")
        if "snippet(" not in source:
            continue
        names = {"snippet": find, **dict(re.findall(r'^(PAGE) = "(.*)"', source, re.MULTILINE))}
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "snippet":
                with contextlib.suppress(NameError):  # Its arguments are not constant.
                    taken.add(eval(ast.unparse(node), names))
    return taken


def left_to_run(page):
    return [] if page in GENERATED else [b for b in blocks(page) if not b.excuse and b not in run_elsewhere()]


def follow(steps, folder, settings):
    """Does as a reader would: the commands and C in one shell, in order, and then the Python as one program."""
    script, python, fragments, outputs = [], [], [], {}

    def command(block, text, redirection=""):
        script.append(f"echo {block} >&2\n{{\n{text}\nwait_for_jobs\n}} > {block.line}.out {redirection}")

    for block in steps:
        if named := FILE_NAME.match(block.text):
            assert any(named[1] in other.text for other in steps if other != block), f"{block}: nothing uses it"
            (folder / named[1]).write_text(block.text, "utf-8")
        elif block.language == "sh":
            command(block, block.text)
        elif block.language == "console":
            lines = block.text.splitlines(keepends=True)
            command(block, "".join(line[2:] for line in lines if line.startswith("$ ")), "2>&1")
            outputs[block] = "".join(line for line in lines if not line.startswith("$ "))
        elif block.language == "python":
            python.append("\n" * (block.line - "".join(python).count("\n")) + block.text)  # Keeps the lines' numbers.
        elif block.language == "c":
            checked = re.sub(r"^(keel_\w+\(.*?\));", r"must(\1);", block.text, flags=re.MULTILINE | re.DOTALL)
            (folder / f"fragment{len(fragments)}.c").write_text(checked, "utf-8")
            fragments.append(block)
        else:
            pytest.fail(f"{block}: no test takes it with snippet(), and it has no <!-- not run: ... -->")

    if fragments:
        program = SURROUNDINGS / f"{Path(fragments[0].page).stem}.c.in"
        source = program.read_text("utf-8")
        assert source.count('#include "fragment') == len(fragments), f"{program} must include each C fragment"
        compiler = "mpicc" if "<mpi.h>" in source else "cc"
        flags = "-Wall -Werror -I. $(pkg-config --cflags --libs keel)"
        command(fragments[0], f"{compiler} -x c {shlex.quote(str(program))} {flags} -o fragments\n./fragments")
    if python:
        (folder / "page.py").write_text("".join(python), "utf-8")
        script.append(f"{shlex.quote(sys.executable)} page.py")

    # With -e alone, bash overlooks a failure before && or in the background.
    script = [re.sub(r"^([^#\n]* && [^#\n]*[^\\\n])$", r"\1 || exit", part, flags=re.MULTILINE) for part in script]
    prelude = 'wait_for_jobs() { if [[ ${!:-} != "${waited:-}" ]]; then waited=$!; wait $!; fi; }'
    run("timeout", "300", "bash", "-eo", "pipefail", "-c", "\n".join([prelude, *script]), cwd=folder, **settings)
    for block, expected in outputs.items():
        assert (folder / f"{block.line}.out").read_text("utf-8") == expected, str(block)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    scratch.make_home(folder)
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if left_to_run(page)])
def test_the_blocks_run_in_order(page, home, tmp_path):
    scratch.furnish(tmp_path)
    follow(left_to_run(page), tmp_path, scratch.settings(home, tmp_path))


@pytest.mark.parametrize("page", PAGES)
def test_each_fence_is_a_block_and_each_excuse_is_known(page):
    assert read(page).count("```") == 2 * len(blocks(page))
    assert read(page).count("\n<!-- not run") == sum(bool(block.excuse) for block in blocks(page))
    assert {block.excuse for block in blocks(page)} <= {None, *EXCUSES}


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("sh", "false\ntrue\n"),
        ("sh", "false && true\ntrue\n"),
        ("sh", "false &\ntrue\n"),
        ("console", "$ echo 1\n2\n"),
        ("python", "assert False\n"),
        ("c", "/* unused.c */\n"),
        ("text", "Nothing checks this.\n"),
    ],
)
def test_a_wrong_block_is_noticed(language, text, tmp_path):
    with pytest.raises((AssertionError, pytest.fail.Exception)):
        follow([Block("page.md", 1, language, text, None)], tmp_path, {})


def test_the_first_rust_program_builds_as_a_package_of_its_own(tmp_path):
    package = '[package]\nname = "first"\nversion = "0.1.0"\nedition = "2021"\n'
    dependencies = snippet("toml", "[dependencies]", "docs/rust.md").replace("/path/to/keel", str(ROOT))
    (tmp_path / "Cargo.toml").write_text(package + dependencies)
    (tmp_path / "src").mkdir()
    (tmp_path / "src/main.rs").write_text(snippet("rust", "fn main", "docs/rust.md"))
    commands = snippet("sh", "cargo run", "docs/rust.md").replace("/path/to/keel", shlex.quote(str(ROOT)))
    shared = {"CARGO_TARGET_DIR": BUILD / "rust", "CARGO_INCREMENTAL": 0}  # The plugin's example builds the crates too.
    run("sh", "-ec", commands, cwd=tmp_path, CARGO_NET_OFFLINE="true", **shared)
