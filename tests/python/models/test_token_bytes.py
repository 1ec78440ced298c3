"""The constants `token_bytes` and `token_offsets` of an exported model."""

import itertools
import json

import numpy as np
import pytest

import keel
from keel import models
from models import checkpoints
from models.hub import fetch

SPACE = "\N{LOWER ONE EIGHTH BLOCK}"
FLAGS = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False}


@pytest.fixture
def export(checkpoint, tmp_path):
    """Gives each token's bytes and the metadata, for the text of a tokenizer.json."""

    def run(tokenizer=None, vocab_size=checkpoints.VOCAB):
        config = checkpoints.LLAMA | {"vocab_size": vocab_size, "tie_word_embeddings": True}
        folder = checkpoints.write(tmp_path, checkpoints.Recipe(config))
        if tokenizer:
            (folder / "tokenizer.json").write_text(tokenizer, encoding="utf-8")
        models.export(folder, tmp_path / "model.keel")
        graph = keel.Graph.load(tmp_path / "model.keel")
        data, offsets = (np.asarray(graph.find_constant(name)) for name in ("token_bytes", "token_offsets"))
        assert (data.dtype, offsets.dtype, offsets.shape) == (np.uint8, np.int32, (vocab_size + 1,))
        assert (offsets[0], offsets[-1]) == (0, len(data))
        return [data[start:end].tobytes() for start, end in itertools.pairwise(offsets)], graph.metadata

    return run


def test_every_byte_of_a_byte_level_tokenizer(export):
    pieces, metadata = export()
    assert pieces == [*(bytes([byte]) for byte in range(256)), b"<s>", b"</s>", b"<user>", *[b""] * 5]
    assert not metadata["drops_first_space"]


def test_a_real_byte_level_tokenizer_gives_a_text_back(export):
    source = fetch("openai-community/gpt2")
    pieces, metadata = export(source.require("tokenizer.json").read_text("utf-8"), 50257)
    text = " Naïve 龍骨 ⛵🙂\N{REPLACEMENT CHARACTER} <0x41>\r\n\t\0 Ġ ÿ " + "".join(map(chr, range(0x800)))
    assert b"".join(pieces[token] for token in models.Tokenizer(source).encode(text)) == text.encode()
    assert len(set(pieces)) == 50257
    assert not metadata["drops_first_space"]


LLAMA_DECODER = {
    "type": "Sequence",
    "decoders": [
        {"type": "Replace", "pattern": {"String": SPACE}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
        {"type": "Strip", "content": " ", "start": 1, "stop": 0},
    ],
}
METASPACE = {"type": "Metaspace", "replacement": SPACE, "prepend_scheme": "always", "split": True}
PIECES = {
    "<unk>": b"<unk>",
    f"{SPACE}keel": b" keel",
    SPACE: b" ",
    SPACE * 2: b"  ",
    "s": b"s",
    "é": "é".encode(),
    "Ġ": "Ġ".encode(),
    "\N{REPLACEMENT CHARACTER}": "\N{REPLACEMENT CHARACTER}".encode(),
}
FALLBACK = {f"<0x{byte:02X}>": bytes([byte]) for byte in range(256)}


@pytest.mark.parametrize(
    ("decoder", "expected"),
    [(LLAMA_DECODER, PIECES | FALLBACK), (METASPACE, PIECES)],
    ids=["byte fallback", "metaspace"],
)
def test_a_sentencepiece_tokenizer(export, decoder, expected):
    vocab = [[spelling, -1.0] for spelling in expected]
    tokenizer = {
        "version": "1.0",
        "added_tokens": [
            {"id": 0, "content": "<unk>", "special": True, **FLAGS},
            {"id": len(vocab), "content": "café au lait", "special": False, **FLAGS},
        ],
        "pre_tokenizer": METASPACE,
        "decoder": decoder,
        "model": {"type": "Unigram", "unk_id": 0, "vocab": vocab, "byte_fallback": decoder is LLAMA_DECODER},
    }
    pieces, metadata = export(json.dumps(tokenizer), len(vocab) + 2)
    assert pieces == [*expected.values(), "café au lait".encode(), b""]
    assert metadata["drops_first_space"]
    assert list(metadata["special_tokens"]) == [0]
