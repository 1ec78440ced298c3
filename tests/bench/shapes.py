"""The sizes of the models that are measured, and the least work that a token of each takes."""

import math
from dataclasses import dataclass

# A quantised group of 32 weights has a 16-bit scale too.
QUANTISED_BITS = {"q8": 8.5, "q4": 4.5}


@dataclass(frozen=True)
class Shape:
    """A Llama-family model with tied embeddings."""

    name: str
    model_type: str
    layers: int
    hidden: int
    intermediate: int
    heads: int
    kv_heads: int
    vocabulary: int
    context: int
    rope_theta: float
    epsilon: float

    @property
    def kv_width(self) -> int:
        return self.hidden // self.heads * self.kv_heads

    def layer_tensors(self) -> dict[str, tuple[int, ...]]:
        projections = {"q": self.hidden, "k": self.kv_width, "v": self.kv_width}
        biased = projections if self.model_type == "qwen2" else {}
        return {
            "input_layernorm.weight": (self.hidden,),
            **{f"self_attn.{name}_proj.weight": (width, self.hidden) for name, width in projections.items()},
            **{f"self_attn.{name}_proj.bias": (width,) for name, width in biased.items()},
            "self_attn.o_proj.weight": (self.hidden, self.hidden),
            "post_attention_layernorm.weight": (self.hidden,),
            "mlp.gate_proj.weight": (self.intermediate, self.hidden),
            "mlp.up_proj.weight": (self.intermediate, self.hidden),
            "mlp.down_proj.weight": (self.hidden, self.intermediate),
        }

    def tensors(self) -> dict[str, tuple[int, ...]]:
        """Every tensor, by its name in a Hugging Face checkpoint."""
        layer = self.layer_tensors()
        return {
            "model.embed_tokens.weight": (self.vocabulary, self.hidden),
            **{f"model.layers.{index}.{name}": dims for index in range(self.layers) for name, dims in layer.items()},
            "model.norm.weight": (self.hidden,),
        }

    def weight_count(self) -> int:
        return sum(map(math.prod, self.tensors().values()))

    def weight_bytes(self, weights: str) -> float:
        """Keel and llama.cpp both quantise only matrices, and keep these models' embeddings at 8 bits."""

        def bits(name: str, dims: tuple[int, ...]) -> float:
            if weights not in QUANTISED_BITS or len(dims) == 1:
                return 16
            return QUANTISED_BITS["q8" if "embed_tokens" in name else weights]

        return sum(math.prod(dims) * bits(name, dims) / 8 for name, dims in self.tensors().items())

    def cache_bytes(self, tokens: int, element_bytes: int) -> int:
        return tokens * self.layers * 2 * self.kv_width * element_bytes

    def prompt_flops(self, tokens: int) -> int:
        """The layers' matrix products, causal attention, and the last token's logits."""
        products = 2 * tokens * sum(math.prod(dims) for dims in self.layer_tensors().values() if len(dims) == 2)
        attention = 2 * tokens * (tokens + 1) * self.hidden
        return self.layers * (products + attention) + 2 * self.vocabulary * self.hidden


SHAPES = {
    "smol": Shape(
        name="SmolLM2-135M",
        model_type="llama",
        layers=30,
        hidden=576,
        intermediate=1536,
        heads=9,
        kv_heads=3,
        vocabulary=49152,
        context=8192,
        rope_theta=1e5,
        epsilon=1e-5,
    ),
    "qwen": Shape(
        name="Qwen2.5-0.5B",
        model_type="qwen2",
        layers=24,
        hidden=896,
        intermediate=4864,
        heads=14,
        kv_heads=2,
        vocabulary=151936,
        context=32768,
        rope_theta=1e6,
        epsilon=1e-6,
    ),
    "llama": Shape(
        name="Llama-3.2-1B",
        model_type="llama",
        layers=16,
        hidden=2048,
        intermediate=8192,
        heads=32,
        kv_heads=8,
        vocabulary=128256,
        context=131072,
        rope_theta=5e5,
        epsilon=1e-5,
    ),
}
