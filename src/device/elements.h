// Where the elements of a tensor lie: all that a run needs to know of it. It keeps nothing alive.
#pragma once

#include "device/storage.h"

namespace keel {

class Elements {
 public:
  // In memory that the caller vouches for.
  Elements(Processor& processor, const Layout& layout, keel_buffer first, bool read_only);

  [[nodiscard]] Processor& processor() const noexcept { return *processor_; }
  // What a command must hold. Null for memory that outlasts it anyway.
  [[nodiscard]] Storage* owner() const noexcept { return owner_; }
  [[nodiscard]] const Layout& layout() const noexcept { return layout_; }
  [[nodiscard]] const Type& type() const noexcept { return layout_.type; }
  [[nodiscard]] keel_buffer buffer() const noexcept { return buffer_; }
  [[nodiscard]] bool read_only() const noexcept { return read_only_; }
  [[nodiscard]] bool misaligned() const noexcept { return misaligned_; }
  [[nodiscard]] uint64_t layout_hash() const noexcept { return layout_hash_; }
  // On the host.
  [[nodiscard]] std::byte* address() const noexcept { return static_cast<std::byte*>(buffer_.memory) + buffer_.offset; }

  // Where its bytes start and end, as keys that order the tensors of one processor.
  [[nodiscard]] std::pair<uintptr_t, int64_t> low() const noexcept {
    return {reinterpret_cast<uintptr_t>(space_), span_.low};
  }
  [[nodiscard]] std::pair<uintptr_t, int64_t> high() const noexcept { return {low().first, span_.high}; }

  // These take elements on the same processor.
  [[nodiscard]] bool overlaps(const Elements& other) const {
    return space_ == other.space_ && span_.low < other.span_.high && other.span_.low < span_.high &&
           (is_same_as(other) || overlap(layout_, other.layout_, other.first_ - first_));
  }
  [[nodiscard]] bool is_same_as(const Elements& other) const {
    return space_ == other.space_ && first_ == other.first_ && same_elements(layout_, other.layout_);
  }

 protected:
  // Refuses if they do not lie within `storage`.
  Elements(Processor& processor, const Layout& layout, Storage& storage, int64_t offset, bool read_only);

 private:
  Elements(Processor& processor, const Layout& layout, keel_buffer first, bool read_only, Storage* owner);

  Processor* processor_;  // Copied out of objects whose reference counts other threads keep writing.
  Storage* owner_;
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

// Refuses one that reaches past the limit of a tensor's size.
void check_offset(int64_t offset);

}  // namespace keel
