from keel import models
from models.hub import fetch


def test_each_sequence_gets_the_tokens_it_gets_alone(example, capsys):
    script = example("shared_prefix")
    source = fetch(script.MODEL)
    model, tokenizer = models.load(source), models.Tokenizer(source)
    prefix, endings = tokenizer.encode(script.PREFIX), [tokenizer.encode(ending) for ending in script.ENDINGS]
    alone = [list(models.generate(model, prefix + ending, 12)) for ending in endings]
    assert len(set(map(len, endings))) == len(endings)

    cache = model.cache(176)
    assert cache.capacity < sum(len(prefix) + len(ending) + 11 for ending in endings)  # Only sharing makes room.
    assert script.decode_together(cache, prefix, endings, 12) == alone

    script.main()
    printed = capsys.readouterr().out
    assert all(text + tokenizer.decode(tokens) in printed for text, tokens in zip(script.ENDINGS, alone, strict=True))
