#include "device/elements.h"

#include <cstring>

namespace keel {
namespace {

uint64_t hash_of(const Layout& layout) {
  constexpr uint64_t kOdd = 0x9E37'79B9'7F4A'7C15;
  uint64_t hash = layout.type.dtype;
  for (int32_t axis = 0; axis < layout.type.rank; ++axis) {
    hash = ((hash * kOdd) + layout.type.shape[axis]) * kOdd + layout.strides[axis];
  }
  return hash;
}

keel_buffer with_checked_offset(keel_buffer buffer) {
  check_offset(buffer.offset);
  return buffer;
}

}  // namespace

void check_offset(int64_t offset) {
  if (offset < -KEEL_MAX_TENSOR_BYTES || offset > KEEL_MAX_TENSOR_BYTES) {
    fail(KEEL_LIMIT_EXCEEDED, "offset: expected at most 2^48 bytes, got {}", offset);
  }
}

Elements::Elements(Processor& processor, const Layout& layout, keel_buffer first, bool read_only)
    : Elements(processor, layout, with_checked_offset(first), read_only, nullptr) {
  if (!first.memory && span_.low != span_.high) refuse("memory: expected room for {}, got NULL", describe(layout.type));
}

Elements::Elements(Processor& processor, const Layout& layout, Storage& storage, int64_t offset, bool read_only)
    : Elements(processor, layout, {storage.memory(), offset}, read_only, &storage) {}

Elements::Elements(Processor& processor, const Layout& layout, keel_buffer first, bool read_only, Storage* owner)
    : processor_(&processor),
      owner_(owner),
      buffer_(first),
      read_only_(read_only),
      layout_hash_(hash_of(layout)),
      space_(processor.has_addresses() ? nullptr : first.memory),
      first_(first.offset + (processor.has_addresses() ? reinterpret_cast<intptr_t>(first.memory) : 0)) {
  // In two parts, since compilers copy the whole with an instruction that is slow to start.
  layout_.type = layout.type;
  std::memcpy(layout_.strides, layout.strides, sizeof layout.strides);
  const Extent reach = extent(layout);
  if (reach.high == 0) return;  // No elements, and so an empty span.
  const Extent bytes{first.offset + reach.low, first.offset + reach.high};
  if (const Extent bounds = owner ? owner->bounds() : bytes; bytes.low < bounds.low || bytes.high > bounds.high) {
    refuse("expected shape, strides and offset to stay within {} bytes of storage, got bytes {} to {}",
           bounds.high - bounds.low, bytes.low - bounds.low, bytes.high - bounds.low);
  }
  misaligned_ = (first_ & (dtype_size(layout.type.dtype) - 1)) != 0;
  span_ = {first_ + reach.low, first_ + reach.high};
}

}  // namespace keel
