"""The Llama family: Llama, SmolLM2 and Qwen2. Defaults are those of transformers' configuration classes."""

from dataclasses import dataclass

from keel import Value
from keel.models._rope import read_rope
from keel.models._settings import Settings
from keel.models._signature import Dimensions
from keel.models._wiring import ACTIVATIONS, Wiring


@dataclass(frozen=True)
class _Biases:
    qkv: bool
    output: bool
    mlp: bool


class Llama:
    def __init__(self, config: Settings, biases: _Biases, windows: dict[int, int], default_positions: int) -> None:
        hidden, heads = config.count("hidden_size"), config.count("num_attention_heads")
        kv_heads = config.count("num_key_value_heads", heads)
        head_dim = config.count("head_dim", hidden // heads)
        if heads % kv_heads:
            raise config.wrong("num_key_value_heads", f"a divisor of num_attention_heads ({heads})")
        if head_dim % 2:
            raise config.wrong("head_dim", f"an even size for a head, not {head_dim}")
        self._rope = read_rope(config, head_dim, config.count("max_position_embeddings", default_positions))
        self.dimensions = Dimensions(
            vocab_size=config.count("vocab_size"),
            hidden=hidden,
            layers=config.count("num_hidden_layers"),
            heads=heads,
            kv_heads=kv_heads,
            head_dim=head_dim,
            context_length=self._rope.context_length,
            chunkable_length=self._rope.chunkable_length,
        )
        self._inner = config.count("intermediate_size")
        self._activation = config.choice("hidden_act", ACTIVATIONS, "silu")
        self._epsilon = config.real("rms_norm_eps", 1e-6, allow_zero=True)
        self._tied = config.flag("tie_word_embeddings", False)
        self._biases = biases
        self._windows = windows

    def logits(self, wiring: Wiring) -> Value:
        size, biases, node = self.dimensions, self._biases, wiring.graph.node
        scale = self._rope.score_scale * size.head_dim**-0.5

        def norm(name: str, x: Value) -> Value:
            y: Value = node("rms_norm", x, wiring.weight(f"{name}.weight", size.hidden), epsilon=self._epsilon)
            return y

        def add_to(x: Value, name: str, update: Value, biased: bool) -> Value:
            return wiring.whole(wiring.project(name, update, size.hidden, biased=biased, residual=x), size.hidden)

        q_width, kv_width = size.heads * size.head_dim, size.kv_heads * size.head_dim
        embedding, head = wiring.embedding_and_head("embed_tokens.weight", self._tied)
        cos, sin = self._rope.tables(wiring)
        x = wiring.lookup(embedding, wiring.tokens)
        for layer in range(size.layers):
            at = f"layers.{layer}"
            # Linears that share an input stay side by side, here and in the gate, so that a driver can fuse them.
            normed = norm(f"{at}.input_layernorm", x)
            q = wiring.project(f"{at}.self_attn.q_proj", normed, q_width, wiring.query_rows, biased=biases.qkv)
            k = wiring.project(f"{at}.self_attn.k_proj", normed, kv_width, wiring.kv_rows, biased=biases.qkv)
            v = wiring.project(f"{at}.self_attn.v_proj", normed, kv_width, wiring.kv_rows, biased=biases.qkv)
            q, k = node("rope", wiring.split_heads(q), cos, sin, wiring.split_heads(k), outputs=["k_out"])
            attended = wiring.attend(layer, q, k, wiring.split_heads(v), scale, self._windows.get(layer, 0))
            attended, x = wiring.still_needed(layer, attended), wiring.still_needed(layer, x)
            x = add_to(x, f"{at}.self_attn.o_proj", attended, biases.output)

            normed = norm(f"{at}.post_attention_layernorm", x)
            gate = wiring.project(f"{at}.mlp.gate_proj", normed, self._inner, biased=biases.mlp)
            up = wiring.project(f"{at}.mlp.up_proj", normed, self._inner, biased=biases.mlp)
            gated = wiring.whole(node("activation", gate, up, kind=self._activation), self._inner)
            x = add_to(x, f"{at}.mlp.down_proj", gated, biases.mlp)
        return wiring.logits(norm("norm", x), head)


def llama(config: Settings) -> Llama:
    config.require_neutral({"sliding_window": None})
    attention = config.flag("attention_bias", False)
    biases = _Biases(qkv=attention, output=attention, mlp=config.flag("mlp_bias", False))
    return Llama(config, biases, _windows(config, window=0, first_layer=0), default_positions=2048)


def qwen2(config: Settings) -> Llama:
    config.require_neutral({"use_mrope": False, "dual_chunk_attention_config": None})
    window = 0 if config.is_null("sliding_window") else config.count("sliding_window", 4096, minimum=0)
    first_layer = config.count("max_window_layers", 28, minimum=0)
    windows = _windows(config, window if config.flag("use_sliding_window", False) else 0, first_layer)
    return Llama(config, _Biases(qkv=True, output=False, mlp=False), windows, default_positions=32768)


def _windows(config: Settings, window: int, first_layer: int) -> dict[int, int]:
    """The window of each layer that slides. `layer_types` names them if it is there."""
    layers = config.count("num_hidden_layers")
    if "layer_types" not in config:
        return dict.fromkeys(range(first_layer, layers), window) if window else {}
    kinds = config.get("layer_types")
    if not isinstance(kinds, list) or len(kinds) != layers:
        raise config.wrong("layer_types", f"a list of {layers} names")
    allowed = ("full_attention", "sliding_attention") if window else ("full_attention",)
    if any(kind not in allowed for kind in kinds):
        raise config.unsupported("layer_types", f"with these settings Keel has {', '.join(allowed)}")
    return {layer: window for layer, kind in enumerate(kinds) if kind == "sliding_attention"}
