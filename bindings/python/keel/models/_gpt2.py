"""GPT-2. Defaults are those of transformers' configuration class."""

import functools

from keel import Value
from keel.models._settings import Settings
from keel.models._signature import Dimensions
from keel.models._wiring import ACTIVATIONS, Wiring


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

        project = functools.partial(wiring.project, biased=True, transposed=True)

        def add_to(x: Value, name: str, update: Value) -> Value:
            return wiring.whole(project(name, update, hidden, residual=x), hidden)

        def queries_keys_values(name: str, x: Value) -> list[Value]:
            """One matrix holds the three, one after another."""
            own, starts = wiring.query_rows, range(0, 3 * hidden, hidden)
            if len(own) < hidden:
                return [project(name, x, 3 * hidden, range(start + own.start, start + own.stop)) for start in starts]
            qkv = project(name, x, 3 * hidden, range(3 * hidden))
            return [qkv[:, start : start + hidden] for start in starts]

        embedding, head = wiring.embedding_and_head("wte.weight", self._tied)
        places = wiring.table("wpe.weight", self.dimensions.context_length, hidden)
        x = node(
            "elementwise", wiring.lookup(embedding, wiring.tokens), wiring.lookup(places, wiring.positions), op="add"
        )
        for layer in range(self.dimensions.layers):
            at = f"h.{layer}"
            q, k, v = map(wiring.split_heads, queries_keys_values(f"{at}.attn.c_attn", norm(f"{at}.ln_1", x)))
            attended = wiring.attend(layer, q, k, v, self._scale / (layer + 1 if self._scale_by_layer else 1))
            attended, x = wiring.still_needed(layer, attended), wiring.still_needed(layer, x)
            x = add_to(x, f"{at}.attn.c_proj", attended)

            widened = project(f"{at}.mlp.c_fc", norm(f"{at}.ln_2", x), self._inner)
            activated = wiring.whole(node("activation", widened, kind=self._activation), self._inner)
            x = add_to(x, f"{at}.mlp.c_proj", activated)
        return wiring.logits(norm("ln_f", x), head)
