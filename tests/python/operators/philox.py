"""The samplers' random numbers, written from the definition of Philox4x32-10."""

WORD = 2**32 - 1
LAST_UNIFORM = 1 - 2.0**-24


def philox4x32_10(counter, key):
    (c0, c1, c2, c3), (k0, k1) = counter, key
    for _ in range(10):
        first, second = 0xD2511F53 * c0, 0xCD9E8D57 * c2
        c0, c1, c2, c3 = (second >> 32) ^ c1 ^ k0, second & WORD, (first >> 32) ^ c3 ^ k1, first & WORD
        k0, k1 = (k0 + 0x9E3779B9) & WORD, (k1 + 0xBB67AE85) & WORD
    return c0, c1, c2, c3


def random_word(seed, step, draw=0):
    return philox4x32_10((step & WORD, step >> 32 & WORD, draw, 0), (seed & WORD, seed >> 32 & WORD))[0]
