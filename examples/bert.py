"""Sentence embeddings from a BERT encoder: one graph takes a padded batch of any size and length."""

import json
from pathlib import Path

import numpy as np
import safetensors.numpy
import tokenizers

import keel
from keel import Value, models

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = [
    "A keel keeps a sailing boat upright.",
    "The ballast under the hull stops the yacht from capsizing, even when a gust fills its sails.",
    "Bread needs yeast.",
]


def compile_encoder(config_file: Path, weights_file: Path) -> keel.Op:
    """An operator from `tokens`, `positions` and `lengths` to unit vectors."""
    config, arrays = json.loads(config_file.read_bytes()), safetensors.numpy.load_file(weights_file)
    graph = keel.Graph()
    node = graph.node
    tokens = graph.input("tokens", "i32", "batch length")
    positions = graph.input("positions", "i32", "length")
    lengths = graph.input("lengths", "i32", "batch")

    def weights(layer: str) -> list[Value]:
        return [graph.constant(name, arrays[name]) for name in (f"{layer}.weight", f"{layer}.bias")]

    def table(kind: str) -> Value:
        return graph.constant(kind, arrays[f"embeddings.{kind}_embeddings.weight"])

    def norm(layer: str, x: Value, residual: Value) -> Value:
        y: Value = node("layer_norm", x, *weights(f"{layer}.LayerNorm"), residual, epsilon=config["layer_norm_eps"])
        return y

    # Every token is of type 0.
    places = node("elementwise", node("gather", table("position"), positions), table("token_type")[:1], op="add")
    x = node("elementwise", node("gather", table("word"), tokens), places, op="add")
    x = node("layer_norm", x, *weights("embeddings.LayerNorm"), epsilon=config["layer_norm_eps"])
    hidden, heads = config["hidden_size"], config["num_attention_heads"]
    for at in (f"encoder.layer.{layer}" for layer in range(config["num_hidden_layers"])):
        qkv = [node("linear", x, *weights(f"{at}.attention.self.{name}")) for name in ("query", "key", "value")]
        qkv = [part.reshape("batch", "length", heads, hidden // heads) for part in qkv]
        y = node("self_attention", *qkv, kv_lens=lengths).reshape("batch", "length", hidden)  # None sees the padding.
        x = norm(f"{at}.attention.output", node("linear", y, *weights(f"{at}.attention.output.dense")), x)
        y = node("activation", node("linear", x, *weights(f"{at}.intermediate.dense")), kind="gelu")
        x = norm(f"{at}.output", node("linear", y, *weights(f"{at}.output.dense")), x)

    # The sum of the real tokens points the same way as their mean.
    is_real = node("elementwise", positions.reshape("length", 1), lengths.reshape("batch", 1, 1), op="less")
    total = node("reduce", node("fill", x, node("elementwise", is_real, op="not"), value=0.0), op="sum", axes=[1])
    # A vector whose root mean square is 1/sqrt(hidden) has length 1.
    scale = graph.constant("unit_scale", np.full(hidden, hidden**-0.5, np.float32))
    graph.output("embeddings", node("rms_norm", total, scale, epsilon=0.0))
    return graph.compile()


def embed(sentences: list[str]) -> keel.Tensor:
    source = models.locate(MODEL)  # Downloads it if need be.
    assert isinstance(source, models.Source)
    encoder = compile_encoder(source.require("config.json"), source.weight_files()[0])
    tokenizer = tokenizers.Tokenizer.from_file(source.require("tokenizer.json")).compile()

    ids = [tokenizer.encode(sentence, padding=None).ids for sentence in sentences]
    lengths = np.array([len(row) for row in ids], np.int32)
    padded = np.array([row + [0] * (lengths.max() - len(row)) for row in ids], np.int32)
    embeddings: keel.Tensor = encoder(padded, np.arange(lengths.max(), dtype=np.int32), lengths)
    return embeddings


def main() -> None:
    embeddings = embed(SENTENCES)
    similarities = np.asarray(keel.run("linear", embeddings, embeddings))
    for sentence, row in zip(SENTENCES, similarities, strict=True):
        print(*(f"{similarity:5.2f}" for similarity in row), sentence)


if __name__ == "__main__":
    main()
