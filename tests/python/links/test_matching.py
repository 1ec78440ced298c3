"""Which receive gets which message when hundreds wait, against a plain search of two lists."""

import random

import numpy as np
import pytest

import keel

PATIENCE = 60
EXACT, FENCE = 2**64 - 1, 2**63
MASKS = (*[EXACT] * 12, FENCE | 0xFF, FENCE | 0x1F0)


@pytest.mark.parametrize("seed", range(3))
def test_the_oldest_match_wins_among_many(seed):
    rng = random.Random(seed)
    with keel.listen("shm:") as listener:
        near, far = keel.connect(listener.address), listener.accept(PATIENCE)
    posted, arrived, longest = [], [], 0

    def take(waiting, matches):
        index = next((index for index, entry in enumerate(waiting) if matches(*entry)), None)
        return None if index is None else waiting.pop(index)

    def check(request, place, number):
        request.wait(PATIENCE)
        assert place[0] == number

    def send(tag, number):
        fence = far.receive(tag=FENCE)
        near.send(np.array([number]), tag)
        near.send(tag=FENCE)
        fence.wait(PATIENCE)
        if found := take(posted, lambda wanted, mask, *_: (wanted ^ tag) & mask == 0):
            check(*found[2:], number)
        else:
            arrived.append((tag, number))

    def receive(tag, mask):
        place = np.array([-1])
        request = far.receive(place, tag, mask=mask)
        if found := take(arrived, lambda sent, _: (sent ^ tag) & mask == 0):
            check(request, place, found[1])
        else:
            posted.append((tag, mask, request, place))

    for number in range(4000):
        tag, choice = rng.randrange(400), rng.random()
        if choice < 0.03 and posted:
            posted.pop(rng.randrange(len(posted)))[2].cancel()
        elif choice < (0.8 if number // 500 % 2 else 0.2):  # Each list grows long in its turn.
            send(tag, number)
        else:
            receive(tag, rng.choice(MASKS))
        longest = max(longest, min(len(posted), len(arrived)))
    assert longest > 64
    assert (far.facts["requests"], far.facts["waiting_messages"]) == (len(posted), len(arrived))
    far.abort()
