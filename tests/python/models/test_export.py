"""A `.keel` file alone does all that its checkpoint does."""

import json
import shutil

import numpy as np
import pytest
import safetensors

import keel
from keel import Status, models
from models import checkpoints
from models.checkpoints import END, START, USER, VOCAB


@pytest.fixture
def path(tmp_path):
    return tmp_path / "modèle.keel"


def refusal(status, call, *arguments, **options):
    with pytest.raises(keel.Error) as raised:
        call(*arguments, **options)
    assert raised.value.status == status, raised.value
    return str(raised.value)


@pytest.mark.parametrize(
    ("recipe", "options"),
    [
        ("llama_sharded", {"cache_dtype": "bf16"}),
        ("rope_yarn", {"weights": "f16"}),
        ("rope_dynamic_long", {}),
        ("qwen2_window", {"compute": "bf16"}),
        ("gpt2", {}),
        ("llama_groups", {"weights": "q4"}),
        ("qwen2_groups", {"weights": "q8"}),
        ("gpt2_groups", {"weights": "q4"}),
    ],
)
def test_the_file_gives_the_same_bits(recipe, options, checkpoint, path):
    folder, prompt = checkpoint(recipe), checkpoints.prompt(checkpoints.RECIPES[recipe].prompt_length)
    original = models.load(folder, **options)
    expected = original.sequence().feed(prompt, all_rows=True)
    models.export(folder, path, **options)
    shutil.rmtree(folder)

    for source in (path, models.ModelFile("in memory", keel.Graph.load(path.read_bytes()))):
        model = models.load(source)
        np.testing.assert_array_equal(model.sequence().feed(prompt, all_rows=True), expected)
        for fact in ("dimensions", "cache_dtype", "weight_bytes"):
            assert getattr(model, fact) == getattr(original, fact)
    assert path.stat().st_size < original.weight_bytes + 60_000  # So a tied embedding is there once.


@pytest.mark.parametrize("weights", ["stored", "q8"])
@pytest.mark.parametrize("exported", models.COMPUTE_TYPES)
def test_compute_is_the_files_unless_another_is_asked_for(exported, weights, checkpoint, path, monkeypatch):
    models.export(checkpoint("llama_groups"), path, weights=weights, compute=exported)
    compile_graph, wired = keel.Graph.compile, path.with_stem("wired")

    def save_and_compile(graph, *arguments, **options):
        graph.save(wired)
        return compile_graph(graph, *arguments, **options)

    monkeypatch.setattr(keel.Graph, "compile", save_and_compile)
    for asked in (None, *models.COMPUTE_TYPES):
        assert models.load(path, compute=asked).cache_dtype == (
            "f16" if (exported, weights) == ("f32", "q8") else exported
        )
        with safetensors.safe_open(wired, "np") as file:
            nodes = [step for step in json.loads(file.metadata()["keel.graph"]) if step["kind"] == "node"]
        narrow = {"text": "bf16"} if (asked or exported) == "bf16" else None
        for op, expected in ("paged_attention", narrow), ("linear", {"text": "i8"} if weights == "q8" else narrow):
            given = [node["attrs"].get("compute") for node in nodes if node["op"] == op]
            assert given == [expected] * (3 if op == "paged_attention" else 22)
    assert "compute: expected one of f32, bf16" in refusal(Status.INVALID_ARGUMENT, models.load, path, compute="i8")


def test_the_metadata_is_as_documented(checkpoint, path):
    generation = {"eos_token_id": [END, 7], "top_k": 5, "transformers_version": "4"}
    folder = checkpoint(generation=generation)
    models.export(folder, path, weights="bf16")
    metadata = keel.Graph.load(path).metadata
    lists = {key: list(metadata.pop(key)) for key in ("stop_tokens", "start_tokens", "special_tokens")}
    assert lists == {"stop_tokens": [END, 7], "start_tokens": [START], "special_tokens": [START, END, USER]}
    assert metadata == {
        "kind": "language_model",
        "weights": "bf16",
        "compute": "f32",
        "weight_bytes": 2 * sum(array.size for array in checkpoints.tensors(checkpoints.RECIPES["llama"]).values()),
        "vocab_size": VOCAB,
        "hidden": 48,
        "layers": 3,
        "heads": 4,
        "kv_heads": 2,
        "head_dim": 12,
        "context_length": 2048,
        "chunkable_length": 2048,
        "generation_config": '{"top_k": 5}',
        "config": (folder / "config.json").read_text(),
        "tokenizer": (folder / "tokenizer.json").read_text(),
        "chat_template": checkpoints.CHAT_TEMPLATE,
        "bos_token": "<s>",
        "eos_token": "</s>",
        "drops_first_space": 0,
    }


def test_the_commands_give_the_same_answer_from_the_file_alone(python, checkpoint, tmp_path, monkeypatch):
    generation = {"max_new_tokens": 30, "repetition_penalty": 1.3, "top_k": 20, "eos_token_id": [END, 3]}
    folder = checkpoint("llama_groups", generation=generation)
    monkeypatch.chdir(tmp_path)

    def answer(*options):
        process = python("-m", "keel", "generate", "⛵</s>", "--json", "--temperature", "1", "--seed", "4", *options)
        assert process.returncode == 0, process.stderr
        return [json.loads(process.stdout)[key] for key in ("prompt_tokens", "tokens", "text", "stop")]

    expected = answer("--model", folder, "--weights", "q4")
    process = python("-m", "keel", "export", f"{folder}/", "--weights", "q4")
    assert (process.returncode, process.stdout) == (0, ""), process.stderr
    shutil.rmtree(folder)
    assert answer("--model", f"{folder.name}.keel") == expected


def test_the_command_takes_its_model_as_generate_does_and_explains_a_refusal(python, checkpoint, path):
    process = python("-m", "keel", "export", "--model", checkpoint(model_type="mistral"), "--output", path)
    assert process.returncode == 1
    assert process.stderr.startswith("keel: ")
    assert "mistral" in process.stderr


def test_a_checkpoint_with_no_tokenizer_gives_a_file_for_token_ids(checkpoint, path, caplog):
    folder = checkpoint()
    (folder / "tokenizer.json").unlink()
    models.export(folder, path)
    assert "no tokenizer.json" in caplog.text
    np.testing.assert_array_equal(*(models.load(model).sequence().feed([1, 2]) for model in (path, folder)))
    assert "has no tokenizer" in refusal(Status.NOT_FOUND, models.Tokenizer, models.locate(path))


def test_a_refused_export_changes_no_file(checkpoint, path, tmp_path):
    folder = checkpoint()
    models.export(folder, path)
    broken = checkpoint("gpt2", n_layer=4)
    before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}

    assert "lacks the tensor" in refusal(Status.NOT_FOUND, models.export, broken, path)
    assert "q5" in refusal(Status.INVALID_ARGUMENT, models.export, folder, path, weights="q5")
    assert "already a model file" in refusal(Status.INVALID_ARGUMENT, models.export, path, path)
    assert "must end in .keel" in refusal(Status.INVALID_ARGUMENT, models.export, folder, folder / "model.safetensors")
    assert "no folder" in refusal(Status.IO_ERROR, models.export, folder, tmp_path / "absent" / "a.keel")
    assert {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()} == before


def test_a_file_keeps_the_types_that_it_was_exported_with(checkpoint, path):
    models.export(checkpoint("llama_groups"), path, weights="q8", cache_dtype="f16")
    assert models.load(path, weights="q8", cache_dtype="f16").cache_dtype == "f16"
    assert "exported with q8" in refusal(Status.INVALID_ARGUMENT, models.load, path, weights="q4")
    assert "exported with f16" in refusal(Status.INVALID_ARGUMENT, models.load, path, cache_dtype="f32")


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({"kind": "encoder"}, Status.UNSUPPORTED, "no language model"),
        ({"layers": 2}, Status.INVALID_ARGUMENT, "expected no more as port 12, got k_cache.2"),
        ({"layers": 2**31 - 1}, Status.INVALID_ARGUMENT, "expected k_cache.3 as port 14, got no more"),
        ({"head_dim": 16}, Status.INVALID_ARGUMENT, "k_cache.0 f32[-1, 16, 2, 16], and it is f32[-1, 16, 2, 12]"),
        ({"vocab_size": 5}, Status.INVALID_ARGUMENT, "logits"),
        ({"context_length": "long"}, Status.INVALID_ARGUMENT, "context_length"),
        ({"stop_tokens": "none"}, Status.INVALID_ARGUMENT, "stop_tokens"),
        ({"generation_config": "{"}, Status.IO_ERROR, "generation_config is not valid JSON"),
        ({"generation_config": '{"num_beams": 2}'}, Status.UNSUPPORTED, "num_beams"),
        ({"tokenizer": 3}, Status.INVALID_ARGUMENT, "tokenizer"),
        ({"tokenizer": "{}"}, Status.IO_ERROR, "not a usable tokenizer"),
    ],
    ids=str,
)
def test_metadata_that_does_not_fit_is_named(change, status, cause, checkpoint, path):
    models.export(checkpoint(), path)
    graph = keel.Graph.load(path)
    graph.set_metadata(**change)
    graph.save(path)

    def read_all():
        source = models.locate(path)
        return models.GenerationConfig(source), models.Tokenizer(source)

    message = refusal(status, read_all)
    assert path.name in message
    assert cause in message


def test_a_missing_or_cut_file_is_named(checkpoint, path):
    assert path.name in refusal(Status.IO_ERROR, models.load, path)
    models.export(checkpoint(), path)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(keel.Error, match=path.name):
        models.load(path)
