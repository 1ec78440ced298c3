"""What the processes do, for ever. No wait has a timeout, so one that never ends shows as a hang."""

import contextlib
import itertools
import threading
import time

import numpy as np

import keel
from keel import Status, models
from reference import CHATS, DOCUMENTS, TOKENS, WEIGHTS, generate

DOMAIN = "soak"
RANKS = 3
LARGEST_MESSAGE = 3 << 20
SERVERS = 2


@contextlib.contextmanager
def surviving_peers(worker):
    try:
        yield
    except keel.Error as error:
        if error.status not in (Status.PEER_LOST, Status.PEER_CLOSED):
            raise
        worker.count("peers lost")


def open_device(**terms):
    return keel.Device(domain=DOMAIN, threads=2, **terms)


def check_tokens(worker, weights, prompt, tokens):
    expected = worker.reference.tokens[weights, len(prompt)]
    if tokens != expected:
        worker.report(f"wrong token: {tokens} in place of {expected}, after a prompt of {len(prompt)}")
    worker.count("tokens", len(tokens))


def payload(tag):
    """A message's size and bytes follow from its tag, so each side can check it."""
    random = np.random.default_rng(tag)
    size = int(LARGEST_MESSAGE ** random.random())
    return np.frombuffer(bytearray(random.bytes(size)), np.uint8)


def read_payload(worker, link):
    message = link.probe().result()
    contents = np.zeros(message.nbytes, np.uint8)
    message.receive(contents).wait()
    if not np.array_equal(contents, payload(message.tag)):
        worker.report(f"wrong message: the {message.nbytes} bytes with tag {message.tag}")
    worker.count("messages")
    return message.tag


def send_payload(link, tag):
    contents = payload(tag)
    if tag % 3 == 0:  # The peer maps it, until it is freed.
        shared = keel.empty(contents.shape, "u8", shareable=True)
        np.asarray(shared)[:] = contents
        contents = shared
    link.send(contents, tag).wait()


def server(worker):
    """Answers each message with another, and with the tokens of a chat, ahead of all other work."""
    model = models.load(worker.reference.folder, device=open_device(priority=10), weights=WEIGHTS[worker.index])

    def serve(listener):
        while True:
            with surviving_peers(worker), listener.accept() as link:
                for _ in range(link.read()[0]):
                    tag = read_payload(worker, link)
                    send_payload(link, tag + 1)
                    link.send(np.array(generate(model, CHATS[tag % len(CHATS)]), np.int32)).wait()
                    worker.advance()

    # The port of one that has been killed might go to another program, so only the server that lasts has one.
    if worker.lasts and (listener := listen_on_loopback()):
        worker.ledger.port = int(listener.address.rpartition(":")[2])
        threading.Thread(target=serve, args=[listener]).start()
    serve(keel.listen(f"shm:{worker.run_name}-{worker.index}"))


def listen_on_loopback():
    try:
        return keel.listen("tcp://127.0.0.1:0")
    except keel.Error as error:
        if error.status not in (Status.NOT_FOUND, Status.UNAVAILABLE):
            raise
        return None  # The summary then counts no such links.


def client(worker):
    keel.connect(f"shm:{worker.run_name}-0", timeout=None).abort()  # That server has published any port by now.
    for number in itertools.count():
        # The first link loads UCX, which would look like growth later on.
        over_tcp = (worker.random.random() < 0.2 or number == 0) and worker.ledger.port
        index, requests = 0 if over_tcp else int(worker.random.integers(SERVERS)), int(worker.random.integers(1, 4))
        address = f"tcp://127.0.0.1:{worker.ledger.port}" if over_tcp else f"shm:{worker.run_name}-{index}"
        with surviving_peers(worker), keel.connect(address, timeout=0 if over_tcp else None) as link:
            worker.count("tcp links" if over_tcp else "shm links")
            link.send(bytes([requests])).wait()
            for tag in worker.random.integers(1 << 40, size=requests).tolist():
                send_payload(link, tag)
                if (answer := read_payload(worker, link)) != tag + 1:
                    worker.report(f"wrong message: tag {answer} in answer to {tag}")
                tokens = np.zeros(TOKENS, np.int32)
                link.receive(tokens).wait()
                check_tokens(worker, WEIGHTS[index], CHATS[tag % len(CHATS)], tokens.tolist())
                worker.advance()
        time.sleep(worker.random.random() / 20)  # The others need time too.


def batch(worker):
    """Reads long prompts with whatever the others leave."""
    device, weights = open_device(priority=-1, floor=0.2), WEIGHTS[worker.index]
    model = models.load(worker.reference.folder, device=device, weights=weights)
    for prompt in itertools.cycle(DOCUMENTS):
        check_tokens(worker, weights, prompt, generate(model, prompt))
        worker.advance()


def rank(worker):
    """The survivors of a death form the group again, under the same name."""
    device = open_device(floor=0.1)
    while True:
        with surviving_peers(worker):
            work_in(keel.Group.join(worker.run_name, worker.index, RANKS, timeout=None, device=device), worker)


def work_in(group, worker):
    worker.count("groups")
    model = models.load(worker.reference.folder, group=group)
    seed = np.array([worker.random.integers(1 << 40)])
    keel.run("broadcast", seed, group=group, out=seed)
    agreed = np.random.default_rng(seed)
    while True:
        # Whole numbers, so that NumPy's sum is exact.
        terms = agreed.integers(-1000, 1000, (RANKS, 3 * int(50_000 ** agreed.random()))).astype(np.float32)
        total = terms.sum(0)
        for name, expected in (
            ("all_reduce", total),
            ("reduce_scatter", total.reshape(RANKS, -1)[group.rank]),
            ("all_gather", terms.ravel()),
        ):
            if not np.array_equal(keel.run(name, terms[group.rank], group=group), expected):
                worker.report(f"wrong sum: {name} of {terms.shape[1]} elements")
            worker.count("collectives")
        prompt = CHATS[agreed.integers(len(CHATS))]
        check_tokens(worker, "stored", prompt, generate(model, prompt))
        worker.advance()


CAST = {server: SERVERS, client: 2, batch: 2, rank: RANKS}
