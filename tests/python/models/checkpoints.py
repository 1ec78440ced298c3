"""Tiny seeded checkpoints, written with NumPy. The tests and record.py make the very same files from these recipes."""

import json
import zlib
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np
import safetensors.numpy

VOCAB = 264
START, END, USER = 256, 257, 258
SPECIAL_TOKENS = {START: "<s>", END: "</s>", USER: "<user>"}
CHAT_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<user>{{ m.content }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}A:{% endif %}"
)
NUMPY_TYPES = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}

LLAMA = {
    "model_type": "llama",
    "architectures": ["LlamaForCausalLM"],
    "vocab_size": VOCAB,
    "hidden_size": 48,
    "intermediate_size": 88,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 2048,
    "bos_token_id": START,
    "eos_token_id": END,
}
QWEN2 = {**LLAMA, "model_type": "qwen2", "architectures": ["Qwen2ForCausalLM"]}
GPT2 = {
    "model_type": "gpt2",
    "architectures": ["GPT2LMHeadModel"],
    "vocab_size": VOCAB,
    "n_embd": 48,
    "n_layer": 3,
    "n_head": 4,
    "n_positions": 1200,
    "bos_token_id": START,
    "eos_token_id": END,
}


@dataclass(frozen=True)
class Recipe:
    config: dict
    dtype: str = "f32"
    shards: int = 1
    head: str = "as configured"  # Or, though the config ties it: "copy", "different" or "only".
    prefixed: bool = True
    generation: dict | None = None
    prompt_length: int = 70
    unlike: str | None = field(default=None, kw_only=True)  # A recipe that differs only in the setting under test.


def _llama(unlike="llama", **settings):
    return Recipe({**LLAMA, **settings}, unlike=unlike)


def _qwen2(unlike="qwen2", **settings):
    return Recipe({**QWEN2, **settings}, unlike=unlike)


def _gpt2(unlike="gpt2", **settings):
    return Recipe({**GPT2, **settings}, unlike=unlike)


_TIED = {**LLAMA, "tie_word_embeddings": True}
_DYNAMIC = {"rope_type": "dynamic", "factor": 4.0}
_LLAMA3 = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64}
_YARN = {"rope_type": "yarn", "factor": 8.0, "original_max_position_embeddings": 256}
_GROUPS = {"hidden_size": 64, "intermediate_size": 96}  # Every matrix divides into groups of 32 inputs.
_SLIDING = {"use_sliding_window": True, "sliding_window": 20}

RECIPES = {
    "llama": _llama(None),
    "llama_f16": Recipe(LLAMA, dtype="f16"),
    "llama_bf16": Recipe(LLAMA, dtype="bf16", unlike="llama"),
    "llama_sharded": Recipe(LLAMA, shards=3),
    "llama_long": Recipe(LLAMA, prompt_length=1100),
    "llama_tied": Recipe(_TIED, unlike="llama"),
    "llama_tied_saved_twice": Recipe(_TIED, head="copy"),
    "llama_tied_but_different": Recipe(_TIED, head="different", unlike="llama_tied"),
    "llama_tied_head_only": Recipe(_TIED, head="only"),
    "llama_attention_bias": _llama(attention_bias=True),
    "llama_mlp_bias": _llama(mlp_bias=True),
    "llama_head_dim": _llama(head_dim=20),
    "llama_no_grouping": _llama(num_key_value_heads=None),
    "llama_gelu": _llama(hidden_act="gelu"),
    "llama_epsilon": _llama(rms_norm_eps=0.1),
    "llama_repetition_penalty": Recipe(LLAMA, generation={"repetition_penalty": 1.8}),
    "llama_repetition_reward": Recipe(LLAMA, generation={"repetition_penalty": 0.5}),
    "rope_theta": _llama(rope_theta=500),
    "rope_theta_new": _llama(rope_parameters={"rope_type": "default", "rope_theta": 500.0}),
    "rope_linear": _llama(rope_scaling={"type": "linear", "factor": 3.0}),
    "rope_linear_new": _llama(rope_parameters={"rope_type": "linear", "factor": 3.0, "rope_theta": 500.0}),
    "rope_dynamic": _llama(rope_scaling={"type": "dynamic", "factor": 4.0}, max_position_embeddings=32),
    "rope_dynamic_new": _llama(rope_parameters={**_DYNAMIC, "rope_theta": 500.0}, max_position_embeddings=72),
    "rope_dynamic_long": Recipe(
        {**LLAMA, "rope_scaling": _DYNAMIC, "max_position_embeddings": 300}, prompt_length=1100, unlike="llama_long"
    ),
    "rope_llama3": _llama(rope_scaling={"rope_type": "llama3", **_LLAMA3}),
    "rope_llama3_new": _llama(rope_parameters={"rope_type": "llama3", "rope_theta": 500.0, **_LLAMA3}),
    "rope_yarn": _llama(rope_scaling=_YARN),
    "rope_yarn_new": _llama(rope_parameters={**_YARN, "rope_theta": 500.0}),
    "rope_yarn_betas": _llama("rope_yarn", rope_scaling={**_YARN, "beta_fast": 4.0, "beta_slow": 0.1}),
    "rope_yarn_untruncated": _llama("rope_yarn", rope_scaling={**_YARN, "truncate": False}),
    "rope_yarn_attention_factor": _llama("rope_yarn", rope_scaling={**_YARN, "attention_factor": 0.8}),
    "rope_yarn_mscale": _llama("rope_yarn", rope_scaling={**_YARN, "mscale": 0.5, "mscale_all_dim": 2.0}),
    "qwen2": _qwen2("llama"),
    "qwen2_tied_bf16": Recipe({**QWEN2, "tie_word_embeddings": True}, dtype="bf16", shards=2, unlike="qwen2"),
    "qwen2_window_off": _qwen2(None, use_sliding_window=False, sliding_window=20, max_window_layers=1),
    "qwen2_window": _qwen2(**_SLIDING, max_window_layers=1),
    "qwen2_layer_types": _qwen2(
        "qwen2_window", **_SLIDING, layer_types=["sliding_attention", "full_attention", "sliding_attention"]
    ),
    "gpt2": _gpt2(None),
    "gpt2_f16_unprefixed": Recipe(GPT2, dtype="f16", prefixed=False),
    "gpt2_bf16": Recipe(GPT2, dtype="bf16", unlike="gpt2"),
    "gpt2_untied": _gpt2(tie_word_embeddings=False),
    "gpt2_inner": _gpt2(n_inner=70),
    "gpt2_relu": _gpt2(activation_function="relu"),
    "gpt2_epsilon": _gpt2(layer_norm_epsilon=0.1),
    "gpt2_unscaled": _gpt2(scale_attn_weights=False),
    "gpt2_scaled_by_layer": _gpt2(scale_attn_by_inverse_layer_idx=True, reorder_and_upcast_attn=True),
    "llama_groups": Recipe({**LLAMA, **_GROUPS, "mlp_bias": True}),
    "qwen2_groups": Recipe({**QWEN2, **_GROUPS, "tie_word_embeddings": True}, dtype="bf16"),
    "gpt2_groups": Recipe({**GPT2, "n_embd": 64}, dtype="f16"),
}


def prompt(length, seed=0):
    # RandomState's streams, unlike Generator's, are promised never to change.
    return np.random.RandomState(seed).randint(0, 256, length).tolist()


def tensors(recipe):
    """Each tensor's values depend only on its name and shape, so two recipes differ only where they say they do."""
    config = recipe.config
    is_gpt2 = config["model_type"] == "gpt2"
    shapes = _gpt2_shapes(config) if is_gpt2 else _llama_shapes(config)
    made = {name: _seeded(name, shape) for name, shape in shapes.items()}
    embedding = "wte.weight" if is_gpt2 else "embed_tokens.weight"
    head = {}
    if recipe.head == "different" or not config.get("tie_word_embeddings", is_gpt2):
        head["lm_head.weight"] = _seeded("lm_head.weight", shapes[embedding])
    elif recipe.head != "as configured":
        head["lm_head.weight"] = made[embedding] if recipe.head == "copy" else made.pop(embedding)
    prefix = ("transformer." if is_gpt2 else "model.") if recipe.prefixed else ""
    named = {prefix + name: array for name, array in made.items()} | head
    return {name: array.astype(NUMPY_TYPES[recipe.dtype]) for name, array in named.items()}


def write(folder, recipe, arrays=None):
    """Writes a whole checkpoint, tokenizer included, and returns its folder."""
    folder.mkdir(parents=True, exist_ok=True)
    arrays = tensors(recipe) if arrays is None else arrays
    write_json(folder / "config.json", recipe.config)
    if recipe.generation is not None:
        write_json(folder / "generation_config.json", recipe.generation)
    if recipe.shards == 1:
        safetensors.numpy.save_file(arrays, folder / "model.safetensors", {"format": "pt"})
    else:
        files = [f"model-{n + 1:05}-of-{recipe.shards:05}.safetensors" for n in range(recipe.shards)]
        weight_map = {name: files[index % len(files)] for index, name in enumerate(arrays)}
        for file in files:
            shard = {name: array for name, array in arrays.items() if weight_map[name] == file}
            safetensors.numpy.save_file(shard, folder / file, {"format": "pt"})
        write_json(folder / "model.safetensors.index.json", {"metadata": {}, "weight_map": weight_map})
    write_json(folder / "tokenizer.json", _byte_tokenizer())
    named_tokens = {"bos_token": {"content": "<s>"}, "eos_token": "</s>"}
    write_json(folder / "tokenizer_config.json", {**named_tokens, "chat_template": CHAT_TEMPLATE})
    return folder


def write_json(path, content):
    path.write_text(json.dumps(content, indent=2), encoding="utf-8")


def _seeded(name, shape):
    noise = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
    if len(shape) == 2:
        return (0.2 * noise).astype(np.float32)
    return (0.3 * noise + name.endswith(".weight")).astype(np.float32)


def _llama_shapes(config):
    hidden, inner, heads = config["hidden_size"], config["intermediate_size"], config["num_attention_heads"]
    head_dim = config.get("head_dim", hidden // heads)
    q, kv = heads * head_dim, (config["num_key_value_heads"] or heads) * head_dim
    output_bias, mlp_bias = config.get("attention_bias", False), config.get("mlp_bias", False)
    qkv_bias = output_bias or config["model_type"] == "qwen2"
    shapes = {"embed_tokens.weight": (config["vocab_size"], hidden), "norm.weight": (hidden,)}
    for layer in range(config["num_hidden_layers"]):
        for norm in ("input_layernorm", "post_attention_layernorm"):
            shapes[f"layers.{layer}.{norm}.weight"] = (hidden,)
        for name, shape, biased in (
            ("self_attn.q_proj", (q, hidden), qkv_bias),
            ("self_attn.k_proj", (kv, hidden), qkv_bias),
            ("self_attn.v_proj", (kv, hidden), qkv_bias),
            ("self_attn.o_proj", (hidden, q), output_bias),
            ("mlp.gate_proj", (inner, hidden), mlp_bias),
            ("mlp.up_proj", (inner, hidden), mlp_bias),
            ("mlp.down_proj", (hidden, inner), mlp_bias),
        ):
            shapes[f"layers.{layer}.{name}.weight"] = shape
            if biased:
                shapes[f"layers.{layer}.{name}.bias"] = shape[:1]
    return shapes


def _gpt2_shapes(config):
    hidden = config["n_embd"]
    inner = config.get("n_inner", 4 * hidden)
    layers = {"ln_f": (hidden,)}
    for layer in range(config["n_layer"]):
        layers |= {
            f"h.{layer}.ln_1": (hidden,),
            f"h.{layer}.ln_2": (hidden,),
            f"h.{layer}.attn.c_attn": (hidden, 3 * hidden),
            f"h.{layer}.attn.c_proj": (hidden, hidden),
            f"h.{layer}.mlp.c_fc": (hidden, inner),
            f"h.{layer}.mlp.c_proj": (inner, hidden),
        }
    shapes = {"wte.weight": (config["vocab_size"], hidden), "wpe.weight": (config["n_positions"], hidden)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    return shapes


def _byte_tokenizer():
    """Token n is byte n. The model's vocabulary is a little larger than the tokenizer's, as Qwen2's is."""
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    stand_ins = {byte: 256 + index for index, byte in enumerate(sorted(set(range(256)) - set(visible)))}
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    return {
        "version": "1.0",
        "added_tokens": [{"id": token, "content": text, **flags} for token, text in SPECIAL_TOKENS.items()],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": {chr(stand_ins.get(b, b)): b for b in range(256)}, "merges": []},
    }
