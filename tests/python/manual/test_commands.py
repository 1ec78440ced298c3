"""The commands that cannot be run at least name scripts, programs, options and settings that exist."""

import functools
import json
import re
import shlex
import sys

import pytest

from installing.user import BUILD, attempt, run
from manual.pages import PAGES, ROOT, blocks, read

FOLDERS = ("abi/", "bindings/", "docs/", "examples/", "scripts/", "tests/")


@functools.cache
def targets():
    described = json.loads((BUILD / "meson-info/intro-targets.json").read_text())
    return " ".join(name for target in described for name in target["filename"])


@functools.cache
def settings():
    folders = [ROOT / folder for folder in ("scripts", "src", "tests")]
    return set(run("grep", "-rIohE", r"KEEL_\w+", "--exclude=test_commands.py", *folders).split())


@functools.cache
def help_of(*command):
    finished = attempt(*command, "--help")
    return finished.stdout if finished.returncode == 0 else ""


def usage(words):
    """What describes the program's arguments, and those of them that must be in it."""
    options = [word for word in words[: (*words, "--").index("--")] if re.fullmatch(r"--?[a-z][a-z-]*", word)]
    match words:
        case [python, "-m", "keel", subcommand, *_] if python.endswith("python"):
            return help_of(sys.executable, "-m", "keel", subcommand), [subcommand, *options[1:]]
        case ["keel" | "build/src/tool/keel", subcommand, *_]:
            return help_of(BUILD / "src/tool/keel", subcommand), [f"keel {subcommand}", *options]
        case ["scripts/test", *stages]:
            names = re.findall(r"^  [\w-]+|--\w+", help_of(ROOT / "scripts/test"), re.MULTILINE)
            return " ".join(names), [word for word in stages if ":" not in word]
        case ["scripts/bench", suite, *_]:  # Its help needs the peers.
            sources = "".join(path.read_text("utf-8") for path in (ROOT / "tests/bench").rglob("*.py"))
            return sources, [f"{suite}_suite", *options]
        case ["scripts/soak", *_]:
            return "".join(path.read_text("utf-8") for path in (ROOT / "tests/soak").glob("*.py")), options
        case ["abi/check", *_]:
            return help_of(sys.executable, ROOT / "abi/check"), options
        case ["meson", "setup", *_]:
            known = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
            return " ".join(option["name"] for option in known), [
                word[2:].partition("=")[0] for word in words if word.startswith("-D")
            ]
    return "", []


def unknown(commands):
    for line in re.split(r"\n|(?<=\s)&&(?=[^\"\n]*$)", commands.replace("\\\n", " "), flags=re.MULTILINE):
        words = shlex.split(line, comments=True)
        yield from (name for name in re.findall(r"\b(KEEL_\w+)=", line) if name not in settings())
        yield from (word for word in words if word.startswith(FOLDERS) and not (ROOT / word).exists())
        yield from (word for word in words if word.startswith("build/") and f"{ROOT}/{word}" not in targets())
        text, arguments = usage([word for word in words if not re.match(r"[A-Z]\w*=", word)])
        yield from (word for word in arguments if not re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", text))


@pytest.mark.parametrize("block", [block for page in PAGES for block in blocks(page) if block.excuse], ids=str)
def test_what_is_not_run_names_what_exists(block):
    if block.language == "sh":
        run("bash", "-nc", block.text)
        assert list(unknown(block.text)) == []
    elif block.language == "python":
        compile(block.text, str(block), "exec")
        names = set(re.findall(r"\bkeel\.(\w+)", block.text))
        assert names <= set(re.findall(r"\w+", read("bindings/python/keel/__init__.py")))
    else:
        assert block.excuse.startswith("is a "), "only commands and Python can be checked without being run"


def test_each_kind_of_mistake_is_found():
    commands = """
        KEEL_TEST_SEEDS=1 build/tests/c/no-suite && scripts/tests
        scripts/test --device cuda:0 operator
        scripts/bench models --case prompt
        keel top 1 --pause
        python -m keel generate --token 3
        meson setup build -Dtest=false
    """
    found = "KEEL_TEST_SEEDS build/tests/c/no-suite scripts/tests operator models_suite --case --pause --token test"
    assert " ".join(unknown(commands)) == found
