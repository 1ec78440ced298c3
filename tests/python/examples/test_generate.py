"""examples/generate.c, on exported models."""

import shutil
import subprocess

import pytest

from keel import models
from models import checkpoints
from models.hub import fetch
from models.test_real import RECORDED


@pytest.fixture
def generate(built_example):
    program = built_example("generate")
    return lambda *arguments: subprocess.run([program, *map(str, arguments)], capture_output=True, timeout=120)


def test_it_prints_the_text_that_transformers_gives(generate, tmp_path):
    name, path = "HuggingFaceTB/SmolLM2-135M-Instruct", tmp_path / "model.keel"
    models.export(fetch(name), path)
    finished = generate(path, 64, *RECORDED[name]["prompt_tokens"])
    path.unlink()  # pytest would keep its 270 MB.
    assert (finished.returncode, finished.stderr) == (0, b"")
    assert finished.stdout.decode() == RECORDED[name]["text"] + "\n"


@pytest.mark.parametrize(
    ("recipe", "options"), [("gpt2", {"cache_dtype": "f16"}), ("llama_groups", {"weights": "q4"})], ids=["f16", "q4"]
)
def test_it_sizes_its_cache_and_stops_as_the_file_says(generate, checkpoint, tmp_path, recipe, options):
    path, prompt = tmp_path / "model.keel", checkpoints.prompt(21)
    tokens = list(models.generate(models.load(checkpoint(recipe), **options), prompt, 40))
    last_new = max(index for index, token in enumerate(tokens) if token not in tokens[:index])
    assert last_new > 2

    for stop_tokens, expected in (([], tokens), ([checkpoints.VOCAB, tokens[last_new]], tokens[:last_new])):
        folder = checkpoint(recipe, eos_token_id=stop_tokens)
        models.export(folder, path, **options)
        shutil.rmtree(folder)
        assert generate(path, 40, *prompt).stdout == bytes(token for token in expected if token < 256) + b"\n"


def test_it_stops_where_the_context_ends(generate, checkpoint, tmp_path):
    path, prompt = tmp_path / "model.keel", checkpoints.prompt(28)
    models.export(checkpoint(max_position_embeddings=32, eos_token_id=None), path)
    tokens = list(models.generate(models.load(path), prompt, 100))
    assert len(tokens) == 4
    assert generate(path, 2**31 - 1, *prompt).stdout == bytes(token for token in tokens if token < 256) + b"\n"


def test_it_explains_bad_input(generate, checkpoint, tmp_path):
    path = tmp_path / "model.keel"
    models.export(checkpoint(max_position_embeddings=32), path)
    for arguments, cause in (
        ([path, 5], b"usage"),
        ([path, 5, "seven"], b"seven"),
        ([path, 5, checkpoints.VOCAB], b"out of range"),
        ([path, 5, *range(32)], b"context"),
        ([tmp_path / "absent.keel", 5, 1], b"absent.keel"),
    ):
        finished = generate(*arguments)
        assert (finished.returncode, finished.stdout) == (1, b"")
        assert cause in finished.stderr.lower().replace(b"_", b" ")
