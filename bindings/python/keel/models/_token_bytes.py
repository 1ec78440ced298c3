"""The bytes that each token adds to a text, for programs that have no tokenizer.

They are read off the tokenizer's own decoding, whatever kind that is. Only a token that holds part of a character has
no text of its own, and byte-level BPE and SentencePiece each have one way to spell those.
"""

import re

import tokenizers

_REPLACEMENT = "\N{REPLACEMENT CHARACTER}"
_BYTE_TOKEN = re.compile("<0x([0-9A-Fa-f]{2})>")  # SentencePiece's byte fallback.

# Byte-level BPE spells a visible Latin-1 byte as itself, and the others, in order, as the characters from U+0100.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTE_OF = {chr(byte): byte for byte in _VISIBLE} | {
    chr(0x100 + index): byte for index, byte in enumerate(sorted(set(range(0x100)).difference(_VISIBLE)))
}


def token_bytes(tokenizer: tokenizers.CompiledTokenizer, count: int) -> list[bytes]:
    """For the ids below `count`, in the middle of a text. An id that the tokenizer lacks has none."""

    def decode(*ids: int) -> str:
        return tokenizer.decode(ids, skip_special_tokens=False)

    # Decoders trim the ends of a text, so each token goes between two plain ones.
    letter = tokenizer.token_to_id("a")
    if letter is None:
        letter = next((token for token in range(tokenizer.get_vocab_size()) if decode(token).isalnum()), 0)
    before = decode(letter)
    after = decode(letter, letter).removeprefix(before)

    def bytes_of(token: int) -> bytes:
        text = decode(letter, token, letter).removeprefix(before).removesuffix(after)
        if _REPLACEMENT in text:
            spelling = tokenizer.id_to_token(token) or ""
            if match := _BYTE_TOKEN.fullmatch(spelling):
                return bytes.fromhex(match[1])
            if all(character in _BYTE_OF for character in spelling):
                return bytes(_BYTE_OF[character] for character in spelling)
        return text.encode()

    return [bytes_of(token) for token in range(count)]


def drops_first_space(tokenizer: tokenizers.CompiledTokenizer, pieces: list[bytes]) -> bool:
    """Whether a space that starts a text is only the mark of a word's start, as in SentencePiece."""
    word = next((token for token, piece in enumerate(pieces) if piece[:1] == b" " and piece[1:].isalpha()), None)
    return word is not None and not tokenizer.decode([word], skip_special_tokens=False).startswith(" ")
