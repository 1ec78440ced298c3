"""How a checkpoint asks to be decoded."""

import json
from dataclasses import replace
from typing import Any

from keel.models._files import parse_json, read_json
from keel.models._model_file import ModelFile
from keel.models._sampling import Sampling
from keel.models._settings import Settings
from keel.models._source import CONFIG, GENERATION_CONFIG, Source

# Settings that change the tokens and are not implemented, each with the value at which it does nothing.
_NOT_IMPLEMENTED = {
    "num_beams": 1,
    "num_beam_groups": 1,
    "num_return_sequences": 1,
    "penalty_alpha": 0,
    "dola_layers": None,
    "guidance_scale": 1,
    "min_length": 0,
    "min_new_tokens": 0,
    "max_time": None,
    "stop_strings": None,
    "no_repeat_ngram_size": 0,
    "encoder_no_repeat_ngram_size": 0,
    "encoder_repetition_penalty": 1,
    "exponential_decay_length_penalty": None,
    "bad_words_ids": None,
    "force_words_ids": None,
    "constraints": None,
    "forced_bos_token_id": None,
    "forced_eos_token_id": None,
    "suppress_tokens": None,
    "begin_suppress_tokens": None,
    "sequence_bias": None,
    "token_healing": False,
    "watermarking_config": None,
}
_NOT_IMPLEMENTED_FOR_SAMPLING = {"min_p": 0, "top_h": None, "typical_p": 1, "epsilon_cutoff": 0, "eta_cutoff": 0}

# Older checkpoints keep these in config.json.
GENERATION_KEYS = {
    *_NOT_IMPLEMENTED,
    *_NOT_IMPLEMENTED_FOR_SAMPLING,
    *("do_sample", "temperature", "top_k", "top_p", "repetition_penalty", "max_length", "max_new_tokens"),
    *("length_penalty", "early_stopping", "diversity_penalty"),  # For beam search alone.
}


class GenerationConfig:
    """generation_config.json, or without it config.json. Reading it refuses what is not implemented."""

    def __init__(self, source: Source | ModelFile) -> None:
        if isinstance(source, ModelFile):
            where = f"{source.name}: generation_config"
            own = Settings(where, parse_json(where, source.settings.text("generation_config", "{}")))
            stop, start = source.settings.tokens("stop_tokens"), source.settings.tokens("start_tokens")
        else:
            config = Settings(f"{source.name}: {CONFIG}", read_json(source.require(CONFIG)))
            path = source.find(GENERATION_CONFIG)
            own = config if path is None else Settings(f"{source.name}: {GENERATION_CONFIG}", read_json(path))
            stop, start = (own.tokens(key) or config.tokens(key) for key in ("eos_token_id", "bos_token_id"))
        own.require_neutral(_NOT_IMPLEMENTED)
        self._settings = own
        self.stop_tokens = stop
        self.start_tokens = start
        """What an empty prompt stands for."""
        self.max_tokens = own.count("max_new_tokens") if "max_new_tokens" in own else None
        self.temperature = own.real("temperature", 1.0, allow_zero=True) if own.flag("do_sample", False) else 0.0
        """The temperature that the checkpoint suggests."""

    def as_metadata(self) -> dict[str, Any]:
        """What a model file keeps of it."""
        kept = {key: self._settings.get(key) for key in sorted(GENERATION_KEYS) if key in self._settings}
        return {
            "stop_tokens": self.stop_tokens,
            "start_tokens": self.start_tokens,
            "generation_config": json.dumps(kept),
        }

    def sampling(self, temperature: float = 0.0, **overrides: Any) -> Sampling:
        """The checkpoint's filters and penalty at `temperature`, but for the fields of `Sampling` given here."""
        own = self._settings
        if temperature > 0:
            own.require_neutral(_NOT_IMPLEMENTED_FOR_SAMPLING)
        suggested = Sampling(
            temperature=temperature,
            top_k=own.count("top_k", 0, minimum=0),
            top_p=own.real("top_p", 1.0, allow_zero=True),
            repetition_penalty=own.real("repetition_penalty", 1.0),
        )
        return replace(suggested, **{key: value for key, value in overrides.items() if value is not None})
