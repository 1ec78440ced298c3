"""Where a page's blocks run: a folder that looks like a built checkout, with the files that they assume."""

import dataclasses
import os
import shutil
import sys
from pathlib import Path

import onnx

from groups.launchers import LOCAL_MPI
from installing.user import BUILD, run
from manual.pages import ROOT, find
from models import checkpoints

# Tiny seeded models stand in for these, which tests/python/models runs for real.
MODELS = {"HuggingFaceTB/SmolLM2-135M-Instruct": "llama_groups", "openai-community/gpt2": "gpt2_groups"}
LINKS = {
    **{name: ROOT / name for name in (".venv", "abi", "bindings", "build", "examples", "scripts", "tests")},
    "batch-job": BUILD / "examples/softmax",
    "PROGRAM": BUILD / "examples/softmax",
}


def make_home(home):
    """Installs Keel in ~/keel, and fills the hub's cache."""
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", home / "stage")
    (command,) = (home / "stage").rglob("bin/keel")
    (library,) = (home / "stage").rglob("libkeel.so.1")
    (home / "keel").mkdir()
    (home / "keel/bin").symlink_to(command.parent)
    (home / "keel/lib").symlink_to(library.parent)

    for name, recipe_name in MODELS.items():
        cache, commit = home / "hub" / f"models--{name.replace('/', '--')}", "0" * 40
        recipe = checkpoints.RECIPES[recipe_name]
        recipe = dataclasses.replace(recipe, config=recipe.config | {"vocab_size": 4096})  # The pages name real tokens.
        checkpoints.write(cache / "snapshots" / commit, recipe)
        (cache / "refs").mkdir()
        (cache / "refs/main").write_text(commit)


def furnish(folder):
    for name, target in LINKS.items():
        (folder / name).symlink_to(target)
    (folder / "docs").mkdir()
    (folder / "main.c").write_text(find("c", page="README.md").text, "utf-8")
    (folder / "sum.py").write_text(find("python", "all_reduce", "docs/groups.md").text, "utf-8")
    shutil.copy(folder / "sum.py", folder / "batch.py")
    network = onnx.load(ROOT / "tests/python/networks/exported/emulator.dynamo.onnx")
    network.graph.output[0].name = network.graph.node[-1].output[0] = "y"
    onnx.save(network, folder / "model.onnx")


def settings(home, folder):
    return {
        **LOCAL_MPI,
        "HOME": home,
        "PATH": f"{BUILD}/src/tool:{Path(sys.executable).parent}:{os.environ['PATH']}:{folder}",
        "PKG_CONFIG_PATH": BUILD / "meson-uninstalled",
        "LD_LIBRARY_PATH": BUILD / "src",
        "XDG_RUNTIME_DIR": folder,
        "HF_HUB_CACHE": home / "hub",
        "HF_HUB_OFFLINE": 1,
        "KEEL_KERNEL_CACHE": BUILD / "kernels",
        "OPENBLAS_NUM_THREADS": 1,
    }
