// A tensor as a plan knows it: its layout, and how to find it once a launch gives the buffers.
#pragma once

#include <initializer_list>
#include <optional>
#include <span>

#include "base/layout.h"

namespace keel::gpu {

// The memory of one command.
struct Frame {
  std::span<const keel_buffer> buffers;
  keel_buffer scratch{};
  keel_buffer fault{};
};

struct Place {
  static constexpr int64_t kFixed = -1;  // A constant, or nothing.
  static constexpr int64_t kScratch = -2;
  static constexpr int64_t kFault = -3;

  [[nodiscard]] keel_buffer in(const Frame& frame) const noexcept {
    keel_buffer base{memory, 0};
    if (buffer >= 0) base = frame.buffers[buffer];
    if (buffer == kScratch) base = frame.scratch;
    if (buffer == kFault) base = frame.fault;
    return {base.memory, base.offset + offset};
  }
  bool operator==(const Place&) const = default;

  int64_t buffer = kFixed;  // Or an index into a frame's buffers.
  void* memory = nullptr;
  int64_t offset = 0;  // Bytes.
};

// Every method but the first gives an absent operand for an absent one.
struct Operand {
  explicit operator bool() const noexcept { return present(layout.type); }
  [[nodiscard]] keel_dtype dtype() const noexcept { return layout.type.dtype; }
  [[nodiscard]] int32_t rank() const noexcept { return layout.type.rank; }
  [[nodiscard]] std::span<const int64_t> shape() const noexcept { return dims(layout.type); }
  // A negative axis counts from the end, here and below.
  [[nodiscard]] int64_t size(int64_t axis) const { return layout.type.shape[resolve_axis(axis, rank())]; }
  [[nodiscard]] int64_t stride(int64_t axis) const { return layout.strides[resolve_axis(axis, rank())]; }
  // These two are 0 if it is absent.
  [[nodiscard]] int64_t count() const { return *this ? element_count(layout.type) : 0; }
  [[nodiscard]] int64_t bytes() const { return count() * dtype_size(dtype()); }
  // No kernel ever writes it, and its address is known already.
  [[nodiscard]] bool is_constant() const noexcept { return place.memory != nullptr; }

  [[nodiscard]] Operand sliced(int64_t axis, int64_t start, int64_t end, int64_t step = 1) const;
  [[nodiscard]] Operand permuted(std::span<const int64_t> axes) const;
  [[nodiscard]] Operand swapped(int64_t axis, int64_t other) const;
  [[nodiscard]] Operand broadcast_to(std::span<const int64_t> sizes) const;
  // Empty if the strides allow no such view.
  [[nodiscard]] std::optional<Operand> reshaped(std::span<const int64_t> sizes) const;

  Layout layout{};
  Place place;
  bool misaligned = false;  // To its own type. Only Steps::copy takes such an operand as it is.
};

// Gives operands of one shape the fewest axes that pair the same elements, but at least one, in the order of the
// first's strides. Absent ones stay absent.
void merge_axes(std::span<Operand> operands);

}  // namespace keel::gpu
