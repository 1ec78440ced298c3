#include "device/tensor.h"

namespace keel {

Tensor::Tensor(Device& device, Ref<Storage> storage, const Layout& layout, int64_t offset, bool read_only)
    : Object(kKind),
      Elements(device.processor(), layout, *storage, offset, read_only),
      device_(device),
      storage_(std::move(storage)) {}

Ref<Tensor> Tensor::allocate(Device& device, const Type& type) {
  check_type(type);
  device.check_open();
  return make<Tensor>(device, Storage::allocate(device, dense_bytes(type)), dense_layout(type), 0, false);
}

Ref<Tensor> Tensor::wrap(Device& device, const Layout& layout, keel_buffer first, bool read_only) {
  device.check_open();
  [[maybe_unused]] const Elements checked(device.processor(), layout, first, read_only);
  const Extent reach = extent(layout);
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
  const int64_t offset = buffer().offset + (element_count(part.layout.type) > 0 ? part.offset : 0);
  return make<Tensor>(*device_, storage_, part.layout, offset, read_only());
}

Ref<Tensor> Tensor::reshaped(std::span<const int64_t> shape) const {
  const Type target = reshaped_type(type(), shape);
  const std::optional<Layout> viewed = reshape(layout(), target);
  if (!viewed) {
    refuse("shape: the strides of this {} allow no view as {}; copy it first", describe(type()), describe(target));
  }
  return view({*viewed});
}

}  // namespace keel
