#include "interop.h"

#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "values.h"

namespace keel::python {
namespace {

using Sizes = std::vector<int64_t>;

void* pointer(uintptr_t address) { return reinterpret_cast<void*>(address); }  // NOLINT(performance-no-int-to-ptr)

Tensor wrap_address(const Device& device, uintptr_t first, keel_dtype dtype, const Sizes& shape, const Sizes& strides,
                    bool read_only, nb::handle object) {
  const keel_tensor_desc desc{.size = sizeof desc,
                              .dtype = dtype,
                              .flags = read_only ? KEEL_TENSOR_READ_ONLY : 0,
                              .rank = shape.size(),
                              .shape = shape.data(),
                              .strides = strides.empty() ? nullptr : strides.data(),
                              .memory = pointer(first),
                              .offset = 0};
  return wrap_owned(device.get(), desc, object);
}

}  // namespace

void bind_interop(nb::module_& module) {
  module.def("can_access_peer", [](const Device& device, const Device& peer) {
    int32_t can = 0;
    call(keel_device_can_access_peer, device.get(), peer.get(), &can);
    return can != 0;
  });
  module.def("enable_peer",
             [](const Device& device, const Device& peer) { call(keel_device_enable_peer, device.get(), peer.get()); });
  module.def("adopt_stream", [](const Device& device, uintptr_t stream, const nb::dict& options) {
    const Attrs attrs(options);
    return Queue::from(keel_queue_adopt, device.get(), pointer(stream), attrs.data(), attrs.size());
  });
  module.def("flush_queue", [](const Queue& queue, int64_t ns) { call(keel_queue_flush, queue.get(), ns); });
  module.def("tensor_address", [](const Tensor& tensor) {
    const keel_tensor_desc desc = describe(tensor);
    return reinterpret_cast<uintptr_t>(desc.memory) + desc.offset;
  });
  module.def("wrap_address", wrap_address);
}

}  // namespace keel::python
