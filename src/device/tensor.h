// A typed, strided view of storage. It lies within its storage, and nothing about it changes but the elements.
#pragma once

#include "device/storage.h"

namespace keel {

class Tensor final : public Object {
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
  [[nodiscard]] Processor& processor() const noexcept { return *processor_; }
  [[nodiscard]] Storage& storage() const noexcept { return *storage_; }
  [[nodiscard]] const Layout& layout() const noexcept { return layout_; }
  [[nodiscard]] const Type& type() const noexcept { return layout_.type; }
  [[nodiscard]] keel_buffer buffer() const noexcept { return buffer_; }
  [[nodiscard]] bool read_only() const noexcept { return read_only_; }
  [[nodiscard]] bool misaligned() const noexcept { return misaligned_; }
  [[nodiscard]] uint64_t layout_hash() const noexcept { return layout_hash_; }
  // For a host tensor.
  [[nodiscard]] std::byte* address() const noexcept { return static_cast<std::byte*>(buffer_.memory) + buffer_.offset; }

  // Where its bytes start and end, as keys that order the tensors of one processor.
  [[nodiscard]] std::pair<uintptr_t, int64_t> low() const noexcept {
    return {reinterpret_cast<uintptr_t>(space_), span_.low};
  }
  [[nodiscard]] std::pair<uintptr_t, int64_t> high() const noexcept { return {low().first, span_.high}; }

  // These take a tensor on the same processor.
  [[nodiscard]] bool overlaps(const Tensor& other) const {
    return space_ == other.space_ && span_.low < other.span_.high && other.span_.low < span_.high &&
           (is_same_as(other) || overlap(layout_, other.layout_, other.first_ - first_));
  }
  [[nodiscard]] bool is_same_as(const Tensor& other) const {
    return space_ == other.space_ && first_ == other.first_ && same_elements(layout_, other.layout_);
  }

 private:
  Ref<Device> device_;
  Processor* processor_;  // Copied out of objects whose reference counts other threads keep writing.
  Ref<Storage> storage_;
  keel_buffer buffer_;
  bool read_only_;
  bool misaligned_ = false;
  uint64_t layout_hash_;
  // Host tensors share one address space, however they were made. Elsewhere each handle is a space of its own.
  const void* space_;
  int64_t first_;
  Extent span_;
  Layout layout_;
};

}  // namespace keel
