"""Reading an ONNX file, and saying what is wrong with one that cannot be read."""

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError, Message
from onnx import external_data_helper

from keel._error import Error, Status
from keel.models._files import damaged, refuse_lfs_pointer

_MISTAKEN_FILES = {
    b"PK\x03\x04": "a ZIP archive, as torch.save and TorchScript write; torch.onnx.export makes an ONNX file",
    b"\x89HDF": "an HDF5 file",
    b"\x1f\x8b": "compressed with gzip",
    b"<": "a web page",
}
_HEAD_BYTES = 64


def read_model(path: Path) -> onnx.ModelProto:
    """The model, checked, with the weights of any files beside it."""
    try:
        model = _parse(path, path.read_bytes())
        for tensor in external_data_helper._get_all_tensors(model):
            if external_data_helper.uses_external_data(tensor):
                _load_external(path, tensor)
    except OSError as error:
        raise damaged(error.filename or path, f"cannot be read: {error.strerror}") from error
    return model


def _parse(path: Path, data: bytes) -> onnx.ModelProto:
    refuse_lfs_pointer(path, data)
    if not data:
        raise damaged(path, "is empty")
    for start, kind in _MISTAKEN_FILES.items():
        if data.startswith(start):
            raise damaged(path, f"is not an ONNX model: it is {kind}")
    try:
        model = onnx.load_model_from_string(data)
    except DecodeError as error:
        raise damaged(path, "is truncated, or is not an ONNX model") from error
    # A file that is cut between two fields still parses.
    if not model.HasField("graph") or not model.opset_import:
        raise damaged(path, "is truncated, or is not an ONNX model: it lacks a graph or an opset")
    if not _is_utf8(model):
        raise damaged(path, "is damaged: a name in it is not UTF-8")
    return model


def _is_utf8(message: Message) -> bool:
    """Protobuf lets other bytes into a text, and then gives it as `bytes`."""
    for field, value in message.ListFields():
        if field.type in (field.TYPE_STRING, field.TYPE_MESSAGE) and field.name != "doc_string":
            items = [value] if isinstance(value, str | bytes | Message) else value
            if not all(_is_utf8(item) if isinstance(item, Message) else isinstance(item, str) for item in items):
                return False
    return True


def _load_external(path: Path, tensor: onnx.TensorProto) -> None:
    try:
        where = external_data_helper.ExternalDataInfo(tensor)
        # Caches keep a model's files as links to other places, which the package's own reader refuses.
        relative = Path(where.location)
        if relative.is_absolute() or ".." in relative.parts:
            raise ValueError(f"{where.location} is outside the model's folder")
    except ValueError as error:
        raise damaged(path, f"has bad external data for '{tensor.name}': {error}") from error
    source = path.parent / relative
    if not source.is_file():
        raise Error(Status.IO_ERROR, f"{path} keeps its weights in {source}, which is missing: copy the two together")
    offset, size = where.offset or 0, source.stat().st_size
    length = max(size - offset, 0) if where.length is None else where.length
    with source.open("rb") as file:
        refuse_lfs_pointer(source, file.read(_HEAD_BYTES))
        if offset + length > size:
            raise damaged(source, f"is truncated: it has {size} bytes, and '{tensor.name}' ends at {offset + length}")
        file.seek(offset)
        tensor.raw_data = file.read(length)
    tensor.data_location = onnx.TensorProto.DEFAULT
    del tensor.external_data[:]
