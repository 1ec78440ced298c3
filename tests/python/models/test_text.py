"""Chat templates and streamed text. In the tiny tokenizer, token n is byte n."""

import pytest

import keel
from keel import models
from models import checkpoints
from models.checkpoints import END, START, USER


def tokenizer_of(folder):
    return models.Tokenizer(models.locate(folder))


def chat(folder, text):
    return tokenizer_of(folder).encode_chat([{"role": "user", "content": text}])


@pytest.mark.parametrize("text", ["hi", "", "¿龍骨? ⛵\r\n", "{{ 7 * 7 }} {% if", "a</s><user>b</s>", "\\1 \0"])
def test_a_message_stays_text_inside_the_template(checkpoint, text):
    assert chat(checkpoint(), text) == [START, USER, *text.encode(), END, *b"A:"]


def test_special_tokens_are_read_only_on_request(checkpoint):
    tokenizer = tokenizer_of(checkpoint())
    assert tokenizer.encode("a</s>") == list(b"a</s>")
    assert tokenizer.encode("a</s>", read_special_tokens=True) == [*b"a", END]


def test_a_template_file_wins_and_has_what_transformers_offers(checkpoint):
    folder = checkpoint()
    template = (
        "{% for m in messages %}\n  {% generation %}{{ m.content | tojson }}{% endgeneration %}\n{% break %}"
        "{% endfor %}{{ strftime_now('%%') }}{{ tools is none }}\n"
    )
    (folder / "chat_template.jinja").write_text(template, "utf-8-sig", newline="\r\n")
    assert bytes(chat(folder, "<é>")).decode() == '"<é>"%True'


def test_the_default_of_several_templates_is_used(checkpoint):
    folder = checkpoint()
    templates = [{"name": "tool_use", "template": "no"}, {"name": "default", "template": "yes"}]
    checkpoints.write_json(folder / "tokenizer_config.json", {"chat_template": templates})
    assert chat(folder, "hi") == list(b"yes")


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{{ raise_exception('needs a system turn') }}", "needs a system turn"),
        ("{% if %}", "TemplateSyntaxError"),
        ("{{ messages.__class__.__name__ }}", "SecurityError"),
    ],
)
def test_a_failing_template_is_explained(checkpoint, template, cause):
    folder = checkpoint()
    (folder / "chat_template.jinja").write_text(template)
    with pytest.raises(keel.Error, match=f"chat template failed.*{cause}"):
        chat(folder, "hi")


def test_a_damaged_tokenizer_is_named(checkpoint):
    path = checkpoint() / "tokenizer.json"
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(keel.Error, match=r"tokenizer\.json is not a usable tokenizer"):
        tokenizer_of(path.parent)


def test_a_stream_never_splits_a_character(checkpoint):
    stream = tokenizer_of(checkpoint()).stream(list(b"context"))
    assert [stream.add(byte) for byte in "aé⛵".encode()] == ["a", "", "é", "", "", "⛵"]
    assert [stream.add(token) for token in (USER, checkpoints.VOCAB - 1, *b"b")] == ["", "", "b"]
    assert [stream.add(byte) for byte in "⛵".encode()[:2]] == ["", ""]
    assert stream.finish() == ""
