import pytest

import keel


@pytest.fixture
def tcp():
    """A free port on loopback."""
    if "path" not in keel.transports()["transports"]["ucx"]:
        pytest.skip("this build has no UCX")
    return "tcp://127.0.0.1:0"


@pytest.fixture(params=["shm", "tcp"])
def listener(request):
    with keel.listen("shm:" if request.param == "shm" else request.getfixturevalue("tcp")) as made:
        yield made


@pytest.fixture
def ends(listener):
    links = keel.connect(listener.address), listener.accept(30)
    yield links
    for link in links:
        link.abort()
