// Sharing memory with other array libraries, through DLPack and the buffer protocol. Nothing here copies.
#pragma once

#include <nanobind/ndarray.h>

#include "handle.h"

namespace keel::python {

keel_tensor_desc describe(const Tensor& tensor);

// KEEL_DTYPE_NONE if Keel has no such type.
keel_dtype dtype_from_dlpack(nb::dlpack::dtype dtype);

// A tensor that keeps `owner` alive.
Tensor wrap_owned(keel_device* device, const keel_tensor_desc& desc, nb::handle owner);

// A Tensor that keeps `array` alive, or None if `array` cannot be shared. `bf16_bits` takes uint16 for bf16.
// `cuda_index` is that of `device`, or -1 for the host.
nb::object import_array(const Device& device, nb::handle array, bool bf16_bits, int32_t cuda_index);

// An object with __dlpack__ that keeps `tensor` alive. `bf16_bits` gives uint16 for bf16.
nb::object export_array(nb::handle_t<Tensor> tensor, bool bf16_bits, int32_t cuda_index);

}  // namespace keel::python
