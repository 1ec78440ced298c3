"""NumPy's views, on a device with memory of its own."""

import ctypes

import numpy as np
from numpy.lib.array_utils import byte_bounds

import keel


class Mirror:
    """Copies the buffers behind some arrays to a device, whole, so that strides, gaps and aliases are there too."""

    def __init__(self, device):
        self._device = device
        self._buffers = {}
        self.elements = 0

    def of(self, value):
        if isinstance(value, dict):
            return {name: self.of(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.of(item) for item in value]
        if not isinstance(value, np.ndarray) or value.size == 0:
            return value
        self.elements += value.size
        root = value
        while isinstance(root.base, np.ndarray):
            root = root.base
        low, high = byte_bounds(root)
        skipped, odd = divmod(value.ctypes.data - low, value.itemsize)
        key = low + odd, high, value.dtype
        if key not in self._buffers:
            memory = (ctypes.c_char * (high - low - odd)).from_address(low + odd)
            elements = np.frombuffer(memory, value.dtype, len(memory) // value.itemsize)
            self._buffers[key] = root, elements, keel.from_dlpack(elements).copy(self._device)
        return self._buffers[key][2].view(value.shape, [stride // value.itemsize for stride in value.strides], skipped)

    def copy_back(self):
        for root, elements, tensor in self._buffers.values():
            if root.flags.writeable:
                keel.from_dlpack(elements).copy_from(tensor)
