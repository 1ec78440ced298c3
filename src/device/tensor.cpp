#include "device/tensor.h"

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

void check_offset(int64_t offset) {
  if (offset < -KEEL_MAX_TENSOR_BYTES || offset > KEEL_MAX_TENSOR_BYTES) {
    fail(KEEL_LIMIT_EXCEEDED, "offset: expected at most 2^48 bytes, got {}", offset);
  }
}

}  // namespace

Tensor::Tensor(Device& device, Ref<Storage> storage, const Layout& layout, int64_t offset, bool read_only)
    : Object(kKind),
      device_(device),
      processor_(&device.processor()),
      storage_(std::move(storage)),
      buffer_{storage_->memory(), offset},
      read_only_(read_only),
      layout_hash_(hash_of(layout)),
      space_(processor_->has_addresses() ? nullptr : buffer_.memory),
      first_(offset + (processor_->has_addresses() ? reinterpret_cast<intptr_t>(buffer_.memory) : 0)),
      layout_(layout) {
  const Extent reach = extent(layout);
  const Extent bounds = storage_->bounds();
  if (reach.high == 0) return;  // No elements, and so an empty span.
  if (offset + reach.low < bounds.low || offset + reach.high > bounds.high) {
    refuse("expected shape, strides and offset to stay within {} bytes of storage, got bytes {} to {}",
           bounds.high - bounds.low, offset + reach.low - bounds.low, offset + reach.high - bounds.low);
  }
  misaligned_ = first_ % dtype_size(layout.type.dtype) != 0;
  span_ = {first_ + reach.low, first_ + reach.high};
}

Ref<Tensor> Tensor::allocate(Device& device, const Type& type) {
  check_type(type);
  device.check_open();
  return make<Tensor>(device, Storage::allocate(device, dense_bytes(type)), dense_layout(type), 0, false);
}

Ref<Tensor> Tensor::wrap(Device& device, const Layout& layout, keel_buffer first, bool read_only) {
  check_offset(first.offset);
  device.check_open();
  const Extent reach = extent(layout);
  if (!first.memory && reach.high != 0) refuse("memory: expected room for {}, got NULL", describe(layout.type));
  const Extent bounds{first.offset + reach.low, first.offset + reach.high};
  return make<Tensor>(device, Storage::borrow(device.processor(), first.memory, bounds), layout, first.offset,
                      read_only);
}

Ref<Tensor> Tensor::map(Device& device, const char* path, int64_t offset, const Type& type) {
  check_type(type);
  device.check_open();
  if (offset < 0) refuse("offset: expected 0 or more, got {}", offset);
  if (!device.processor().is_host()) {
    fail(KEEL_UNSUPPORTED, "device: only the host can map a file, and this is '{}'", device.processor().name());
  }
  const Ref<Storage> storage = Storage::map(device.processor(), path, offset, dense_bytes(type));
  return make<Tensor>(device, storage, dense_layout(type), storage->bounds().low, true);
}

Ref<Tensor> Tensor::view(const View& part) const {
  check_offset(part.offset);
  const int64_t offset = buffer_.offset + (element_count(part.layout.type) > 0 ? part.offset : 0);
  return make<Tensor>(*device_, storage_, part.layout, offset, read_only_);
}

Ref<Tensor> Tensor::reshaped(std::span<const int64_t> shape) const {
  const Type target = reshaped_type(type(), shape);
  const std::optional<Layout> layout = reshape(layout_, target);
  if (!layout) {
    refuse("shape: the strides of this {} allow no view as {}; copy it first", describe(type()), describe(target));
  }
  return view({*layout});
}

}  // namespace keel
