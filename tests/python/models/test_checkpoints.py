"""Checkpoints as people really have them load, or are refused with the cause."""

import json

import numpy as np
import pytest

import keel
from keel import Status, models
from models import checkpoints

LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:" + "0" * 64 + "\nsize 269060552\n"


def refusal(model, status):
    with pytest.raises(keel.Error) as raised:
        models.load(model)
    assert raised.value.status == status, raised.value
    return str(raised.value)


def logits(folder):
    return np.asarray(models.load(folder).sequence().feed(checkpoints.prompt(5)))


@pytest.mark.parametrize(
    ("recipe", "settings", "named"),
    [
        ("llama", {"model_type": "mistral"}, 'model_type = "mistral"'),
        ("llama", {"architectures": ["LlamaForSequenceClassification"]}, "LlamaForSequenceClassification"),
        ("llama", {"quantization_config": {"quant_method": "awq"}}, "quantization_config"),
        ("llama", {"auto_map": {"AutoModelForCausalLM": "own.Model"}}, "auto_map"),
        ("llama", {"hidden_act": "relu2"}, 'hidden_act = "relu2"'),
        ("llama", {"rope_scaling": {"type": "longrope", "factor": 2}}, "longrope"),
        ("llama", {"rope_parameters": {"rope_type": "proportional"}}, "proportional"),
        ("llama", {"rope_scaling": {"factor": 2}}, "factor = 2"),
        ("llama", {"rope_scaling": {"type": "linear", "factor": 2, "alpha": 1}}, "alpha"),
        ("llama", {"rope_parameters": {"full_attention": {"rope_theta": 10}}}, "full_attention"),
        ("llama", {"rope_parameters": {"partial_rotary_factor": 0.5}}, "partial_rotary_factor"),
        ("llama", {"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ("llama", {"rope_interleaved": True}, "rope_interleaved"),
        ("llama", {"sliding_window": 128}, "sliding_window"),
        ("llama", {"is_causal": False}, "is_causal"),
        ("qwen2", {"layer_types": ["full_attention", "linear_attention", "full_attention"]}, "linear_attention"),
        ("qwen2", {"dual_chunk_attention_config": {"chunk_size": 8}}, "dual_chunk_attention_config"),
        ("gpt2", {"add_cross_attention": True}, "add_cross_attention"),
        ("gpt2", {"pruned_heads": {"0": [1]}}, "pruned_heads"),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(checkpoint, recipe, settings, named):
    assert named in refusal(checkpoint(recipe, **settings), Status.UNSUPPORTED)


@pytest.mark.parametrize(
    "setting",
    [
        {"model_type": None},
        {"hidden_size": None},
        {"hidden_size": "48"},
        {"num_attention_heads": 0},
        {"num_hidden_layers": 2.5},
        {"num_key_value_heads": 3},
        {"rms_norm_eps": float("nan")},
        {"tie_word_embeddings": "false"},
        {"rope_scaling": "linear"},
        {"rope_scaling": {"type": "linear"}},
    ],
    ids=str,
)
def test_a_wrong_value_is_refused_by_name(checkpoint, setting):
    assert f"config.json: {next(iter(setting))}: " in refusal(checkpoint(**setting), Status.INVALID_ARGUMENT)


def test_an_unknown_setting_is_reported(checkpoint, caplog):
    models.load(checkpoint(attention_dropout=0.1, torch_dtype="float32", embedding_multiplier=12))
    assert len(caplog.messages) == 1
    assert "embedding_multiplier" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_by_another_editor_gives_the_same_model(checkpoint, encoding):
    folder = checkpoint()
    expected = logits(folder)
    config = checkpoints.LLAMA | {"hidden_size": 48.0, "rope_scaling": None, "_name_or_path": "modèle"}
    (folder / "config.json").write_text(json.dumps(config, indent="\t", ensure_ascii=False), encoding, newline="\r\n")
    np.testing.assert_array_equal(logits(folder), expected)


def test_a_folder_of_links_under_home_gives_the_same_model(checkpoint, tmp_path, monkeypatch):
    folder = checkpoint("llama_sharded")
    (tmp_path / "links").mkdir()
    for file in folder.iterdir():
        (tmp_path / "links" / file.name).symlink_to(file)
    monkeypatch.setenv("HOME", str(tmp_path))
    np.testing.assert_array_equal(logits("~/links/"), logits(folder))


def test_buffers_that_older_code_saved_are_passed_over(checkpoint, tmp_path):
    recipe = checkpoints.RECIPES["llama"]
    arrays = checkpoints.tensors(recipe) | {"model.layers.0.self_attn.rotary_emb.inv_freq": np.ones(6, np.float32)}
    np.testing.assert_array_equal(logits(checkpoints.write(tmp_path, recipe, arrays)), logits(checkpoint()))


@pytest.mark.parametrize(
    ("name", "array", "status", "cause"),
    [
        ("layers.1.mlp.up_proj.weight", None, Status.NOT_FOUND, "lacks"),
        ("layers.1.self_attn.q_norm.weight", np.ones(12, np.float32), Status.UNSUPPORTED, "no use for"),
        ("layers.1.mlp.up_proj.weight", np.ones((48, 88), np.float32), Status.INVALID_ARGUMENT, "[88, 48]"),
        ("layers.1.mlp.up_proj.weight", np.ones((88, 48), np.int8), Status.UNSUPPORTED, "I8"),
    ],
    ids=["missing", "extra", "misshapen", "quantised"],
)
def test_a_tensor_that_does_not_fit_is_named(tmp_path, name, array, status, cause):
    recipe = checkpoints.RECIPES["llama"]
    arrays = checkpoints.tensors(recipe) | {f"model.{name}": array}
    checkpoints.write(tmp_path, recipe, {key: value for key, value in arrays.items() if value is not None})
    message = refusal(tmp_path, status)
    assert name in message
    assert cause in message


@pytest.mark.parametrize(
    ("filename", "spoil", "cause"),
    [
        ("model.safetensors", lambda data: data[:-1], "cut short"),
        ("model.safetensors", lambda data: data[:100], "cut short"),
        ("model.safetensors", lambda data: b"", "cut short"),
        ("model.safetensors", lambda data: LFS_POINTER.encode(), "git lfs pull"),
        ("model.safetensors", lambda data: b"<!DOCTYPE html><title>Sign in</title>", "not a safetensors file"),
        ("model.safetensors", lambda data: data.replace(b"data_offsets", b"data_offset_"), "damaged"),
        ("model.safetensors", lambda data: data.replace(b'"F32"', b'"F16"'), "does not fit"),
        ("config.json", lambda data: data[:-3], "not valid JSON"),
        ("config.json", lambda data: b"[]", "JSON object"),
        ("config.json", lambda data: b'{"a": "\xe8"}', "not UTF-8"),
    ],
)
def test_a_damaged_file_is_named_with_the_cause(checkpoint, filename, spoil, cause):
    path = checkpoint() / filename
    path.write_bytes(spoil(path.read_bytes()))
    message = refusal(path.parent, Status.IO_ERROR)
    assert str(path) in message
    assert cause in message


@pytest.mark.parametrize(
    "filename", ["config.json", "model.safetensors.index.json", "model-00002-of-00003.safetensors"]
)
def test_a_missing_file_is_named(checkpoint, filename):
    folder = checkpoint("llama_sharded")
    (folder / filename).unlink()
    assert filename in refusal(folder, Status.NOT_FOUND)


@pytest.mark.parametrize(
    ("filename", "saved_as"),
    [
        ("model.safetensors", "model.safetensors.part"),
        ("model.safetensors", "model (1).safetensors"),
        ("config.json", "config.json.txt"),
        ("config.json", "snapshots/12fd25f/config.json"),
    ],
)
def test_a_file_that_is_nearly_the_missing_one_is_named(checkpoint, filename, saved_as):
    folder = checkpoint()
    (folder / saved_as).parent.mkdir(parents=True, exist_ok=True)
    (folder / filename).rename(folder / saved_as)
    with pytest.raises(keel.Error, match=f"has no {filename}") as raised:
        models.load(folder)
    assert f"(it has {saved_as})" in str(raised.value)


def test_a_download_that_was_given_its_size_and_never_filled_is_reported(checkpoint, caplog):
    folder = checkpoint()
    models.load(folder)
    assert not caplog.text
    whole = (folder / "model.safetensors").read_bytes()
    (folder / "model.safetensors").write_bytes(whole[: len(whole) // 2].ljust(len(whole), b"\0"))
    models.load(folder)
    assert "its download may not have finished" in caplog.text


def test_an_index_cannot_name_a_file_elsewhere(checkpoint):
    other, folder = checkpoint(), checkpoint("llama_sharded")
    weight_map = {"model.norm.weight": f"../{other.name}/model.safetensors"}
    checkpoints.write_json(folder / "model.safetensors.index.json", {"weight_map": weight_map})
    assert "same folder" in refusal(folder, Status.IO_ERROR)


def test_a_path_that_is_no_folder_is_explained(checkpoint):
    folder = checkpoint()
    assert "is not a folder" in refusal(folder / "model.safetensors", Status.INVALID_ARGUMENT)
    assert "there is no folder" in refusal(str(folder / "absent"), Status.NOT_FOUND)
    assert "there is no folder" in refusal("", Status.NOT_FOUND)
