"""Choosing the architecture that a config.json describes, and accounting for each of its settings."""

import fnmatch
from collections.abc import Callable

from keel.models._files import read_json
from keel.models._generation_config import GENERATION_KEYS
from keel.models._gpt2 import Gpt2
from keel.models._llama import llama, qwen2
from keel.models._model_file import ModelFile
from keel.models._settings import Settings
from keel.models._source import CONFIG, Source
from keel.models._wiring import Architecture

# By model_type: how to read it, and the transformers classes whose checkpoints it takes.
_FAMILIES: dict[str, tuple[Callable[[Settings], Architecture], tuple[str, ...]]] = {
    "llama": (llama, ("LlamaForCausalLM", "LLaMAForCausalLM", "LlamaModel")),
    "qwen2": (qwen2, ("Qwen2ForCausalLM", "Qwen2Model")),
    "gpt2": (Gpt2, ("GPT2LMHeadModel", "GPT2Model")),
}

# Settings that change the arithmetic and are not implemented, each with the value at which it does nothing.
_NOT_IMPLEMENTED = {
    "quantization_config": None,
    "compression_config": None,
    "auto_map": None,  # The checkpoint brings its own code.
    "is_causal": True,
    "is_encoder_decoder": False,
    "add_cross_attention": False,
    "pruned_heads": None,
    "per_layer_config": None,
    "attention_chunk_size": None,
    "attn_logit_softcapping": None,
    "final_logit_softcapping": None,
}

# Settings for training, bookkeeping, other heads or other programs, which have no bearing on the logits.
_INERT = (
    *("_*", "*_version", "*_token_id", "*dropout", "*_pdrop", "summary_*", "output_*", "*label*", "unsloth*"),
    *("dtype", "torch_dtype", "torchscript", "use_bfloat16", "use_cache", "return_dict", "gradient_checkpointing"),
    *("initializer_range", "pretraining_tp", "chunk_size_feed_forward", "task_specific_params", "tokenizer_class"),
    *("n_ctx", "is_decoder", "is_llama_config", "transformers.js_config"),
)


def read_architecture(source: Source | ModelFile) -> tuple[Architecture, list[str]]:
    """The architecture, and a remark on each setting that is unknown to Keel and to transformers alike."""
    where = f"{source.name}: {CONFIG}"
    config = Settings(where, read_json(source.require(CONFIG)) if isinstance(source, Source) else source.config())
    read, classes = config.choice("model_type", _FAMILIES)
    named = config.get("architectures", [])
    if not isinstance(named, list) or any(name not in classes for name in named):
        raise config.unsupported("architectures", f"Keel has {classes[0]}")
    config.require_neutral(_NOT_IMPLEMENTED)
    architecture = read(config)
    unknown = [key for key in config.unread(GENERATION_KEYS) if not any(fnmatch.fnmatch(key, p) for p in _INERT)]
    return architecture, [f"{where}: {key} is no part of {classes[0]}, and has no effect" for key in unknown]
