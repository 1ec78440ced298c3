// Sharing memory with other array libraries, through DLPack and the buffer protocol. Nothing here copies.
#pragma once

#include "handle.h"

namespace keel::python {

keel_tensor_desc describe(const Tensor& tensor);

// A Tensor that keeps `array` alive, or None if `array` cannot be shared. `bf16_bits` takes uint16 for bf16.
// `cuda_index` is that of `device`, or -1 for the host.
nb::object import_array(const Device& device, nb::handle array, bool bf16_bits, int32_t cuda_index);

// An object with __dlpack__ that keeps `tensor` alive. `bf16_bits` gives uint16 for bf16.
nb::object export_array(nb::handle_t<Tensor> tensor, bool bf16_bits, int32_t cuda_index);

}  // namespace keel::python
