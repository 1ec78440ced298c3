"""Between text and tokens."""

import re
import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import tokenizers

from keel._error import Error, Status, invalid
from keel.models._files import damaged, read_json, read_text
from keel.models._model_file import ModelFile
from keel.models._source import CHAT_TEMPLATE, SPECIAL_TOKENS, TOKENIZER, TOKENIZER_CONFIG, Source


class TextStream:
    """Turns tokens into text as they come, holding back a character until all its bytes have."""

    def __init__(self, tokenizer: tokenizers.CompiledTokenizer, context: Sequence[int]) -> None:
        self._tokenizer = tokenizer
        self._stream = tokenizer.decode_stream(list(context), skip_special_tokens=True)
        self._held: list[int] = []

    def add(self, token: int) -> str:
        text = self._stream.step(token) or ""
        self._held = [] if text else [*self._held, token]
        return text

    def finish(self) -> str:
        """What was held back, less the character that never ended."""
        return self._tokenizer.decode(self._held).rstrip("\N{REPLACEMENT CHARACTER}")


class Tokenizer:
    """The tokenizer.json and chat template of a checkpoint or a model file."""

    def __init__(self, source: Source | ModelFile) -> None:
        self._name = source.name
        self._source = source
        where, text = _definition(source)
        try:
            self._tokenizer = tokenizers.Tokenizer.from_str(text).compile()
        except ValueError as error:
            raise damaged(where, f"is not a usable tokenizer: {error}") from error
        self._special_ids = {token.content: id_ for id_, token in self._tokenizer.added_tokens.items() if token.special}

        config = source.metadata if isinstance(source, ModelFile) else _read_config(source)
        self._named_tokens = _named_tokens(config)
        self._template = config.get("chat_template")

    @property
    def has_chat_template(self) -> bool:
        return bool(self._template)

    def encode(self, text: str, *, read_special_tokens: bool = False) -> list[int]:
        """The tokens of a text, with those that the tokenizer adds at the start of one.

        The spelling of a special token, such as "<|im_end|>", is ordinary text unless `read_special_tokens`.
        """
        return self._encode(text, add_special_tokens=True, as_text=not read_special_tokens)

    def encode_chat(self, messages: Iterable[Mapping[str, str]]) -> list[int]:
        """The tokens that ask for the assistant's next turn. Only the template can write special tokens."""
        from keel.models._chat import render  # Jinja costs time and memory that other uses need not pay.

        # While the template runs, a numbered placeholder stands for each special token spelt out in a message.
        mark = uuid.uuid4().hex
        spellings = "|".join(map(re.escape, sorted(self._special_ids, key=len, reverse=True))) or "(?!)"
        hidden: list[str] = []

        def hide(match: re.Match[str]) -> str:
            hidden.append(match[0])
            return f"{mark}{len(hidden) - 1}{mark}"

        masked = [{key: re.sub(spellings, hide, value) for key, value in message.items()} for message in messages]
        text = render(self._name, self._default_template(), masked, self._named_tokens)
        if not hidden:
            return self._encode(text, add_special_tokens=False, as_text=False)
        ids = []
        for index, piece in enumerate(re.split(f"({spellings})", text)):
            if index % 2:
                ids.append(self._special_ids[piece])
            else:
                restored = re.sub(f"{mark}([0-9]+){mark}", lambda match: hidden[int(match[1])], piece)
                ids += self._encode(restored, add_special_tokens=False, as_text=True)
        return ids

    def decode(self, tokens: Iterable[int]) -> str:
        """The text of tokens, without the special ones."""
        return self._tokenizer.decode(list(tokens))

    def stream(self, context: Sequence[int] = ()) -> TextStream:
        """Decodes tokens one by one. Some tokenizers need the `context` that they continue to place a first space."""
        return TextStream(self._tokenizer, context)

    def as_metadata(self) -> dict[str, Any]:
        """What a model file keeps of it."""
        template = _default_of(self._template)
        return {
            "tokenizer": _definition(self._source)[1],
            "special_tokens": sorted(self._special_ids.values()),
            **self._named_tokens,
            **({"chat_template": template} if template else {}),
        }

    def _encode(self, text: str, add_special_tokens: bool, as_text: bool) -> list[int]:
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise invalid(f"the text is not UTF-8: it has the stray {_describe_stray(text, error.start)}") from error
        return self._tokenizer.encode(
            text, add_special_tokens=add_special_tokens, encode_special_tokens=as_text, padding=None, truncation=None
        ).ids

    def _default_template(self) -> str:
        template = _default_of(self._template)
        if template is None:
            raise Error(Status.NOT_FOUND, f"{self._name} has no default chat template")
        return template


def _describe_stray(text: str, place: int) -> str:
    """Python keeps a byte that it cannot decode as a surrogate from U+DC80 to U+DCFF."""
    byte = ord(text[place]) - 0xDC00
    stray = f"byte {byte:#x}" if 0x80 <= byte <= 0xFF else ascii(text[place])
    return f"{stray} after {text[max(place - 20, 0) : place]!r}"


def _definition(source: Source | ModelFile) -> tuple[str, str]:
    """Where the tokenizer is, and its text, which is megabytes long and so is not kept."""
    if isinstance(source, Source):
        path = source.require(TOKENIZER)
        return str(path), read_text(path)
    if "tokenizer" not in source.settings:
        raise Error(Status.NOT_FOUND, f"{source.name} has no tokenizer")
    return f"{source.name}: tokenizer", source.settings.text("tokenizer")


def _read_config(source: Source) -> dict[str, Any]:
    config: dict[str, Any] = {}
    for found in filter(None, map(source.find, (SPECIAL_TOKENS, TOKENIZER_CONFIG))):
        config.update(read_json(found))
    if template := source.find(CHAT_TEMPLATE):
        config["chat_template"] = read_text(template)
    return config


def _default_of(template: object) -> str | None:
    """A checkpoint has one template, or a list of named ones."""
    if isinstance(template, list):
        named = (entry for entry in template if isinstance(entry, dict) and entry.get("name") == "default")
        template = next((entry.get("template") for entry in named), None)
    return template if isinstance(template, str) else None


def _named_tokens(config: Mapping[str, Any]) -> dict[str, str]:
    """`bos_token` and its kin, for templates. Each is saved as text or as an object with `content`."""
    spellings = {key: value.get("content") if isinstance(value, dict) else value for key, value in config.items()}
    return {
        key: value
        for key, value in spellings.items()
        if re.fullmatch(r"[A-Za-z]\w*_token", key, re.ASCII) and isinstance(value, str)
    }
