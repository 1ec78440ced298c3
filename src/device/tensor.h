// A typed, strided view of storage. It lies within its storage, and nothing about it changes but the elements.
#pragma once

#include "device/elements.h"

namespace keel {

class Tensor final : public Object, public Elements {
 public:
  static constexpr Kind kKind = Kind::tensor;

  static Ref<Tensor> allocate(Device& device, const Type& type);
  static Ref<Tensor> wrap(Device& device, const Layout& layout, keel_buffer first, bool read_only);
  static Ref<Tensor> map(Device& device, const char* path, int64_t offset, const Type& type);
  Tensor(Device& device, Ref<Storage> storage, const Layout& layout, int64_t offset, bool read_only);

  [[nodiscard]] Ref<Tensor> view(const View& part) const;
  // Refuses if the strides allow no such view.
  [[nodiscard]] Ref<Tensor> reshaped(std::span<const int64_t> shape) const;

  [[nodiscard]] Device& device() const noexcept { return *device_; }
  [[nodiscard]] Storage& storage() const noexcept { return *storage_; }

 private:
  Ref<Device> device_;
  Ref<Storage> storage_;
};

}  // namespace keel
