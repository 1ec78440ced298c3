"""Downloads and the cache, against a test double of the hub on the loopback interface."""

import hashlib
import http.server
import json
import shutil
import socket
import threading

import pytest

NAME = "owner/tiny"
COMMIT = "c" * 40


class Hub(http.server.BaseHTTPRequestHandler):
    """Serves the folder `server.folder` as the model NAME, and lists what is asked for in `server.requests`."""

    def do_HEAD(self):
        self.server.requests.append(self.path)
        files = {file.name: file for file in self.server.folder.iterdir()}
        folder, _, filename = self.path.rpartition("/")
        status, body = 200, b""
        if self.path == f"/api/models/{NAME}":
            body = json.dumps({"id": NAME, "sha": COMMIT, "siblings": [{"rfilename": f} for f in files]}).encode()
        elif folder == f"/{NAME}/resolve/main" and filename not in self.server.refused:
            body = files[filename].read_bytes()
        else:
            status = 403 if filename in self.server.refused else 404
        self.send_response(status)
        if status == 404:
            self.send_header("X-Error-Code", "RepoNotFound")
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(checkpoint):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.requests, server.refused = checkpoint("llama_sharded"), [], set()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def generate(python, tmp_path, monkeypatch):
    monkeypatch.delenv("HF_HUB_DISABLE_PROGRESS_BARS", raising=False)

    def run(listener, model=NAME, offline=0):
        cache = {"HF_HOME": tmp_path / "home", "HF_HUB_CACHE": tmp_path / "cache", "HF_HUB_OFFLINE": offline}
        network = {"HF_ENDPOINT": f"http://127.0.0.1:{listener.getsockname()[1]}", "no_proxy": "*", "HF_TOKEN": ""}
        return python("-m", "keel", "generate", "--model", model, "--max-tokens", "4", "--json", **cache, **network)

    return run


def tokens(process):
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)["tokens"]


def failure(process):
    assert (process.returncode, process.stdout) == (1, "")
    assert "Traceback" not in process.stderr
    return process.stderr.splitlines()[-1]


def test_a_model_is_downloaded_once_and_then_needs_no_network(hub, generate):
    (hub.folder / "pytorch_model.bin").write_text("not needed")
    first = generate(hub.socket)
    assert tokens(first) == tokens(generate(hub.socket, hub.folder))
    assert "model-00003-of-00003.safetensors: 100%" in first.stderr
    assert not any("pytorch_model" in path for path in hub.requests)

    hub.requests.clear()
    assert tokens(generate(hub.socket)) == tokens(first)
    assert hub.requests == []


def test_an_interrupted_download_goes_on_where_it_stopped(hub, generate):
    hub.refused = {"model-00002-of-00003.safetensors"}
    assert "cannot download model-00002-of-00003.safetensors" in failure(generate(hub.socket))
    hub.refused, hub.requests = set(), []
    assert len(tokens(generate(hub.socket))) == 4
    assert not any("model-00001" in path for path in hub.requests)


def test_a_cache_whose_weights_were_deleted_is_filled_again(hub, generate, tmp_path):
    expected = tokens(generate(hub.socket))
    next((tmp_path / "cache").rglob("model-00002-of-00003.safetensors")).resolve().unlink()
    assert tokens(generate(hub.socket)) == expected


def test_an_architecture_is_refused_before_its_weights_are_downloaded(hub, generate, checkpoint):
    shutil.copy(checkpoint(model_type="mamba") / "config.json", hub.folder)
    assert "mamba" in failure(generate(hub.socket))
    assert not any(path.endswith(".safetensors") for path in hub.requests)


def test_an_unknown_name_is_explained(hub, generate):
    assert "no such model" in failure(generate(hub.socket, "owner/absent"))


def test_offline_mode_is_explained_and_obeyed(hub, generate):
    assert "HF_HUB_OFFLINE" in failure(generate(hub.socket, offline=1))
    assert hub.requests == []


@pytest.mark.parametrize(("listens", "cause"), [(False, "ConnectError"), (True, "no answer")])
def test_a_hub_that_refuses_or_stays_silent_is_given_up_on(generate, listens, cause):
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        if listens:
            listener.listen()
        assert cause in failure(generate(listener))
