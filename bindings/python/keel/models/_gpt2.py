"""GPT-2. Defaults are those of transformers' configuration class."""

from keel import Value
from keel.models._settings import Settings
from keel.models._signature import Dimensions
from keel.models._wiring import ACTIVATIONS, Table, Wiring


class Gpt2:
    def __init__(self, config: Settings) -> None:
        def count(key: str, alias: str, default: int) -> int:
            return config.count(alias, config.count(key, default))

        hidden, heads = count("n_embd", "hidden_size", 768), count("n_head", "num_attention_heads", 12)
        positions = count("n_positions", "max_position_embeddings", 1024)
        if hidden % heads:
            raise config.wrong("n_head", f"a divisor of n_embd ({hidden})")
        self.dimensions = Dimensions(
            vocab_size=config.count("vocab_size", 50257),
            hidden=hidden,
            layers=count("n_layer", "num_hidden_layers", 12),
            heads=heads,
            kv_heads=heads,
            head_dim=hidden // heads,
            context_length=positions,
            chunkable_length=positions,
        )
        self._inner = config.count("n_inner", 4 * hidden)
        self._activation = config.choice("activation_function", ACTIVATIONS, "gelu_new")
        self._epsilon = config.real("layer_norm_epsilon", 1e-5, allow_zero=True)
        self._tied = config.flag("tie_word_embeddings", True)
        self._scale = (hidden // heads) ** -0.5 if config.flag("scale_attn_weights", True) else 1.0
        self._scale_by_layer = config.flag("scale_attn_by_inverse_layer_idx", False)
        config.flag("reorder_and_upcast_attn", False)  # Asks for f32 scores, which they always are.

    def logits(self, wiring: Wiring) -> Value:
        hidden, node = self.dimensions.hidden, wiring.graph.node

        def norm(name: str, x: Value) -> Value:
            weight, bias = wiring.weight(f"{name}.weight", hidden), wiring.weight(f"{name}.bias", hidden)
            y: Value = node("layer_norm", x, weight, bias, epsilon=self._epsilon)
            return y

        def linear(name: str, x: Value, width: int, residual: Value | None = None) -> Value:
            weight = wiring.matrix(f"{name}.weight", width, x.type.shape[-1], transposed=True)
            return wiring.linear(x, weight, wiring.weight(f"{name}.bias", width), residual)

        embedding, head = wiring.embedding_and_head("wte.weight", self._tied)
        places = Table(wiring.weight("wpe.weight", self.dimensions.context_length, hidden))
        x = node(
            "elementwise", wiring.lookup(embedding, wiring.tokens), wiring.lookup(places, wiring.positions), op="add"
        )
        for layer in range(self.dimensions.layers):
            at = f"h.{layer}"
            qkv = linear(f"{at}.attn.c_attn", norm(f"{at}.ln_1", x), 3 * hidden)
            q, k, v = (wiring.split_heads(qkv[:, part * hidden : (part + 1) * hidden]) for part in range(3))
            attended = wiring.attend(layer, q, k, v, self._scale / (layer + 1 if self._scale_by_layer else 1))
            attended, x = wiring.still_needed(layer, attended), wiring.still_needed(layer, x)
            x = linear(f"{at}.attn.c_proj", attended, hidden, residual=x)

            widened = linear(f"{at}.mlp.c_fc", norm(f"{at}.ln_2", x), self._inner)
            x = linear(f"{at}.mlp.c_proj", node("activation", widened, kind=self._activation), hidden, residual=x)
        return wiring.linear(norm("ln_f", x), head)
