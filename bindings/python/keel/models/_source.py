"""Finding a model: in a file, in a folder, in the Hugging Face cache, or on the hub.

huggingface_hub is imported only for a hub name, to spare a local folder its time and memory.
"""

import glob
import logging
import os
import sys
import threading
from collections.abc import Collection
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keel import Error, Graph, Status
from keel.models._files import damaged, read_json
from keel.models._model_file import SUFFIX, ModelFile

CONFIG = "config.json"
GENERATION_CONFIG = "generation_config.json"
TOKENIZER = "tokenizer.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
SPECIAL_TOKENS = "special_tokens_map.json"
CHAT_TEMPLATE = "chat_template.jinja"
_WEIGHTS = "model.safetensors"
_WEIGHTS_INDEX = "model.safetensors.index.json"

# Fetched before any weights, so that a cache which has the weights has these too.
_SMALL_FILES = (CONFIG, GENERATION_CONFIG, TOKENIZER_CONFIG, SPECIAL_TOKENS, CHAT_TEMPLATE, TOKENIZER, _WEIGHTS_INDEX)
_HUB_PATIENCE_SECONDS = 8.0

_log = logging.getLogger("keel.models")


@dataclass(frozen=True)
class Source:
    """Where a checkpoint is. Its weights are fetched last, so that a model that is refused costs no long download."""

    name: str
    folder: Path
    on_hub: Collection[str] = ()
    """The files that can be downloaded."""

    def find(self, filename: str) -> Path | None:
        """A small file that a checkpoint may lack. A link to nothing counts, so that reading it says what is wrong."""
        path = self.folder / filename
        return path if os.path.lexists(path) else None

    def require(self, filename: str) -> Path:
        path = self.find(filename)
        if path is None:
            raise Error(Status.NOT_FOUND, f"{self.name} has no {filename}{self._near_misses(filename)}")
        return path

    def _near_misses(self, filename: str) -> str:
        """Browsers leave "x.json.part", "x (1).json" and "x.json.txt", and the hub's cache has it two folders down."""
        stem, suffix = map(glob.escape, os.path.splitext(filename))  # noqa: PTH122
        patterns = f"{stem}*{suffix}*", f"*/{stem}{suffix}", f"snapshots/*/{stem}{suffix}"
        found = sorted(name for pattern in patterns for name in glob.glob(pattern, root_dir=self.folder))  # noqa: PTH207
        return f" (it has {', '.join(found[:3])})" if found else ""

    def weight_files(self) -> list[Path]:
        """The safetensors files, downloaded if need be."""
        missing = {name for name in self.on_hub if not (self.folder / name).exists()}
        return [_download(self.name, name) if name in missing else self.require(name) for name in self._weight_names()]

    def _weight_names(self) -> list[str]:
        if self.find(_WEIGHTS) or _WEIGHTS in self.on_hub:
            return [_WEIGHTS]
        index = self.find(_WEIGHTS_INDEX)
        if index is None:
            raise Error(
                Status.NOT_FOUND,
                f"{self.name} has no {_WEIGHTS} or {_WEIGHTS_INDEX}{self._near_misses(_WEIGHTS)}; "
                "only safetensors weights are read",
            )
        shards = read_json(index).get("weight_map")
        if not isinstance(shards, dict) or not all(isinstance(s, str) and "/" not in s for s in shards.values()):
            raise damaged(index, "needs a weight_map from tensor names to files in the same folder")
        return sorted(set(shards.values()))


def locate(model: str | os.PathLike[str], *, need_tokenizer: bool = True) -> Source | ModelFile:
    """Finds a `.keel` file, a folder or a hub name. A model that is wholly in the cache is used without the network."""
    name = os.fspath(model)
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    if name and os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
        return Source(name, path)
    if name.endswith(SUFFIX):
        return ModelFile(name, Graph.load(path))
    if name and os.path.lexists(path):
        raise Error(
            Status.INVALID_ARGUMENT, f"{name} is not a folder or a {SUFFIX} file: give the folder that holds {CONFIG}"
        )
    if not isinstance(model, str) or not _is_hub_name(name):
        raise Error(Status.NOT_FOUND, f"there is no folder {name!r}, and it is not a hub name such as OWNER/MODEL")
    return _cached(name, need_tokenizer) or _from_hub(name)


def _is_hub_name(name: str) -> bool:
    from huggingface_hub.errors import HFValidationError
    from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

    try:
        validate_repo_id(name)
    except HFValidationError:
        return False
    return True


def _cached(name: str, need_tokenizer: bool) -> Source | None:
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(name, CONFIG)
    if not isinstance(config, str):
        return None
    source = Source(name, Path(config).parent)
    try:
        needed = source.weight_files() + ([source.require(TOKENIZER)] if need_tokenizer else [])
    except Error:
        return None
    return source if all(path.exists() for path in needed) else None


def _from_hub(name: str) -> Source:
    files = _list_files(name)
    if CONFIG not in files:
        raise Error(Status.NOT_FOUND, f"{name} has no {CONFIG}")
    _log.info("Downloading %s", name)
    paths = [_download(name, filename) for filename in _SMALL_FILES if filename in files]
    return Source(name, paths[0].parent, files)


def _list_files(name: str) -> set[str]:
    """Asks the hub once. A socket's timeout covers neither name lookup nor a trickle, so a thread does the waiting."""
    from huggingface_hub import model_info

    answer: Future[set[str]] = Future()

    def ask() -> None:
        try:
            answer.set_result({file.rfilename for file in model_info(name).siblings or ()})
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    try:
        return answer.result(_HUB_PATIENCE_SECONDS)
    except Exception as error:
        reason = _explain(error) if answer.done() else f"the hub gave no answer in {_HUB_PATIENCE_SECONDS:g} seconds"
        raise Error(Status.UNAVAILABLE, f"{name} is not a folder, is not in the cache, and {reason}") from error


def _download(name: str, filename: str) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils.tqdm import tqdm

    class Progress(tqdm):
        """Shows in a log too, where a long silence looks like a hang, though less often than on a terminal."""

        def __init__(self, **options: Any) -> None:
            options.update(disable=bool(options.get("disable")), mininterval=0.1 if sys.stderr.isatty() else 5)
            super().__init__(**options)  # type: ignore[no-untyped-call]

    try:
        return Path(hf_hub_download(name, filename, tqdm_class=Progress))
    except Exception as error:  # Its HTTP, Xet and file errors have no other base in common.
        raise Error(Status.UNAVAILABLE, f"cannot download {filename} of {name}: {_explain(error)}") from error


def _explain(error: Exception) -> str:
    from huggingface_hub import errors

    if isinstance(error, errors.OfflineModeIsEnabled):
        return "HF_HUB_OFFLINE forbids a download"
    if isinstance(error, errors.GatedRepoError):
        return "the model is gated: accept its terms on the hub, then set HF_TOKEN"
    if isinstance(error, errors.RepositoryNotFoundError):
        return "the hub has no such model, or it is private and needs HF_TOKEN"
    if isinstance(error, errors.HfHubHTTPError):
        return f"the hub answered {error.response.status_code} {error.response.reason_phrase}"
    first_line = str(error).strip().partition("\n")[0]
    return f"the request to the hub failed ({type(error).__name__}: {first_line})"
