"""`python -m keel export`."""

import argparse
import logging
import os
from collections.abc import Callable
from pathlib import Path

from keel import models
from keel.models._model_file import SUFFIX

_log = logging.getLogger("keel")


def add_to(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    summary = "Writes a model as one file, which C and Python load and run with nothing else."
    parser = add_parser("export", help=f"write a model as a {SUFFIX} file", description=summary)
    parser.set_defaults(run=run)
    add = parser.add_argument
    source = parser.add_mutually_exclusive_group(required=True).add_argument
    source("model", metavar="MODEL", nargs="?", help="a Hugging Face name or a folder")
    source("--model", dest="named_model", metavar="MODEL", help="the same, spelt as for generate")
    add("-o", "--output", type=Path, metavar="FILE", help=f"replaced if it exists (the model's name, with {SUFFIX})")
    add("--weights", default="stored", choices=models.WEIGHT_FORMATS, help="their type (%(default)s)")
    add("--compute", choices=models.COMPUTE_TYPES, help="what products and attention may round to (f32)")
    add("--cache-dtype", choices=models.CACHE_TYPES, help="of keys and values (as --compute)")


def run(arguments: argparse.Namespace) -> None:
    model = arguments.named_model if arguments.model is None else arguments.model
    name = Path(os.path.abspath(model)).name  # noqa: PTH100 (Path.resolve would follow a link to another name)
    output = arguments.output or Path(name + SUFFIX)
    models.export(
        model, output, weights=arguments.weights, cache_dtype=arguments.cache_dtype, compute=arguments.compute
    )
    _log.info("Wrote %s, %.1f MB", output, output.stat().st_size / 1e6)
