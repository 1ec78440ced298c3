"""Against values that tests/python/models/record.py took from transformers."""

import json
from pathlib import Path

import numpy as np
import pytest

from models.hub import fetch

RECORDED = json.loads(Path(__file__).with_name("recorded_bert.json").read_text())


@pytest.fixture
def bert(example):
    script = example("bert")
    fetch(script.MODEL)
    return script


def test_a_padded_batch_matches_transformers(bert):
    expected = RECORDED[bert.MODEL]
    embeddings = np.asarray(bert.embed(expected["sentences"]))
    np.testing.assert_allclose(embeddings, expected["embeddings"], 0, 1e-4)
    unpadded = bert.embed(expected["sentences"][:1])
    np.testing.assert_allclose(unpadded, embeddings[:1], 0, 1e-6)  # Padding reorders the sum over tokens.


def test_it_finds_the_two_sentences_about_boats_alike(bert, capsys):
    bert.main()
    itself, boat, bread = map(float, capsys.readouterr().out.split()[:3])
    assert itself == 1
    assert boat > bread + 0.3
