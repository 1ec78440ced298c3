// A caller's description of where elements lie.
#pragma once

#include "api/facade.h"
#include "base/descriptor.h"
#include "device/tensor.h"

namespace keel {

inline constexpr size_t kFirstTensorDesc = KEEL_SIZE_THROUGH(keel_tensor_desc, offset);

inline Layout layout_of(keel_dtype dtype, const int64_t* shape, const int64_t* strides, size_t rank) {
  Layout layout{make_type(dtype, per_axis(shape, rank, "shape"))};
  check_type(layout.type);
  if (!strides) return dense_layout(layout.type);
  std::copy_n(strides, rank, layout.strides);
  return layout;
}

// Gives `use(layout, first, read_only)`.
template <class Use>
decltype(auto) with_described(const keel_tensor_desc& given, Use&& use) {
  const keel_tensor_desc desc = read_descriptor(given, kFirstTensorDesc, "keel_tensor_desc");
  if (desc.flags & ~KEEL_TENSOR_READ_ONLY) refuse("flags: expected KEEL_TENSOR_ flags, got {:#x}", desc.flags);
  return std::forward<Use>(use)(layout_of(desc.dtype, desc.shape, desc.strides, desc.rank),
                                keel_buffer{desc.memory, desc.offset}, (desc.flags & KEEL_TENSOR_READ_ONLY) != 0);
}

}  // namespace keel
