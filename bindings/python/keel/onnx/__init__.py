"""Trained networks from ONNX files. It needs the package `onnx`, and docs/onnx.md says what it takes."""

from keel.onnx._conversion import convert, export
from keel.onnx._lowerings import NODE_TYPES

__all__ = ["NODE_TYPES", "convert", "export"]
