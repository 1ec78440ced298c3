"""`python -m keel export`."""

import argparse
import logging
import os
import re
from collections.abc import Callable
from pathlib import Path

from keel import Error, Status, models
from keel._error import invalid
from keel.models._model_file import SUFFIX

_LANGUAGE_MODEL_FILES = (SUFFIX, ".bin", ".gguf", ".json", ".safetensors")

_log = logging.getLogger("keel")


def add_to(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    summary = "Writes a model as one file, which C and Python load and run with nothing else."
    parser = add_parser("export", help=f"write a model as a {SUFFIX} file", description=summary)
    parser.set_defaults(run=run)
    add = parser.add_argument
    source = parser.add_mutually_exclusive_group(required=True).add_argument
    source("model", metavar="MODEL", nargs="?", help="a Hugging Face name, a folder, or an ONNX file")
    source("--model", dest="named_model", metavar="MODEL", help="the same, spelt as for generate")
    add("-o", "--output", type=Path, metavar="FILE", help=f"replaced if it exists (the model's name, with {SUFFIX})")
    add("--weights", default="stored", choices=models.WEIGHT_FORMATS, help="their type (%(default)s)")
    add("--compute", choices=models.COMPUTE_TYPES, help="what products and attention may round to (f32)")
    add(
        "--cache-dtype",
        choices=models.CACHE_TYPES,
        help="of keys and values (as --compute, but f16 for f32 with q8 or q4)",
    )
    add("--variable-batch", action="store_true", help="frees the first axis of an ONNX model's inputs, if it is fixed")


def run(arguments: argparse.Namespace) -> None:
    model = arguments.named_model if arguments.model is None else arguments.model
    name = Path(os.path.abspath(model)).name  # noqa: PTH100 (Path.resolve would follow a link to another name)
    if _is_onnx(path := os.path.expanduser(model)):  # noqa: PTH111 (Path.expanduser raises for an unknown user)
        output = arguments.output or Path(re.sub(r"(?i)\.onnx$", "", name) + SUFFIX)
        _export_onnx(path, output, arguments)
    elif arguments.variable_batch:
        raise invalid(f"--variable-batch is for ONNX files, and {model} is not one")
    else:
        output = arguments.output or Path(name + SUFFIX)
        models.export(
            model, output, weights=arguments.weights, cache_dtype=arguments.cache_dtype, compute=arguments.compute
        )
    size = output.stat().st_size
    _log.info("Wrote %s, %.1f %s", output, *((size / 1e6, "MB") if size >= 1e6 else (size / 1e3, "kB")))


def _is_onnx(path: str) -> bool:
    """A file that is missing counts by its name, and is then not looked for on the hub."""
    if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
        return not path.endswith(_LANGUAGE_MODEL_FILES)
    return path.lower().endswith(".onnx") and not os.path.isdir(path)  # noqa: PTH112


def _export_onnx(model: str, output: Path, arguments: argparse.Namespace) -> None:
    if arguments.weights != "stored" or arguments.compute or arguments.cache_dtype:
        raise invalid(f"--weights, --compute and --cache-dtype are for language models, and {model} is taken as ONNX")
    try:
        from keel import onnx
    except ModuleNotFoundError as error:
        raise Error(
            Status.UNAVAILABLE, f"reading {model} needs the package onnx: pip install onnx ({error})"
        ) from error
    schema = onnx.export(model, output, variable_batch=arguments.variable_batch).schema
    for role, ports in (("input", schema.inputs), ("output", schema.outputs)):
        for port in ports:
            _log.info("%-6s %s: %s [%s]", role, port.name, *port.dtypes, port.shape)
