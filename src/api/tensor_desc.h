// A caller's description of where elements lie.
#pragma once

#include "api/facade.h"
#include "base/descriptor.h"
#include "device/tensor.h"

namespace keel {

inline constexpr size_t kFirstTensorDesc = KEEL_SIZE_THROUGH(keel_tensor_desc, offset);

inline Layout layout_of(keel_dtype dtype, const int64_t* shape, const int64_t* strides, size_t rank) {
  per_axis(shape, rank, "shape");
  // Each field is written once. Clearing and copying so large a struct would be a third of a small call.
  Layout layout;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  layout.type.dtype = dtype;
  layout.type.rank = static_cast<int32_t>(rank);
  for (size_t axis = 0; axis < KEEL_MAX_RANK; ++axis) {
    layout.type.shape[axis] = axis < rank ? shape[axis] : 0;
    layout.strides[axis] = axis < rank && strides ? strides[axis] : 0;
  }
  check_type(layout.type);
  for (int64_t axis = layout.type.rank - 1, dense = 1; !strides && axis >= 0; --axis) {
    layout.strides[axis] = std::exchange(dense, dense * std::max<int64_t>(shape[axis], 1));
  }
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
