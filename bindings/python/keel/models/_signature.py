"""The ports that every language model's graph has, and the sizes that they take. docs/models.md documents them."""

from dataclasses import dataclass

BLOCK_TOKENS = 16

# The shape of each input, in order. All are i32.
INPUTS = {
    "tokens": "tokens",
    "positions": "tokens",
    "slots": "tokens",
    "block_table": "batch table",
    "kv_lens": "batch",
    "q_lens": "batch",
    "rows": "rows",
}


@dataclass(frozen=True)
class Dimensions:
    vocab_size: int
    hidden: int
    layers: int
    heads: int
    kv_heads: int
    head_dim: int
    context_length: int
    chunkable_length: int
    """A prompt that reaches past this must run whole, because its length then changes how each token is rotated."""

    @property
    def cache_block(self) -> tuple[int, int, int]:
        return BLOCK_TOKENS, self.kv_heads, self.head_dim


def layer_cache_ports(layer: int) -> list[str]:
    return [f"{kind}_cache.{layer}" for kind in "kv"]


def cache_ports(layers: int) -> list[str]:
    return [name for layer in range(layers) for name in layer_cache_ports(layer)]


def signature(layers: int) -> list[str]:
    return [*INPUTS, "logits", *cache_ports(layers)]
