// The weights of `linear` as panels, which is how products read them.
#pragma once

#include <functional>

#include "drivers/host/matrix.h"
#include "drivers/host/simd/products.h"

namespace keel::host {

// Turns any part of an [N, K] weight into an f32 panel.
class PanelReader {
 public:
  static constexpr int64_t kMostDepth = 8 * kSumRun;

  PanelReader() = default;
  PanelReader(const Simd& simd, const Operand& weight);

  // Outputs past the last are zeros.
  void read(const Frame& frame, int64_t panel, int64_t first_input, int64_t depth, float* to) const;

 private:
  const Simd* simd_ = nullptr;
  Matrix matrix_;
  int64_t outputs_ = 0;
  bool by_input_ = false;  // `matrix_` is the transpose, because that has dense rows.
};

// A constant weight in panels of its own type. It does not own its memory.
class PackedWeight {
 public:
  PackedWeight(const Simd& simd, const Type& type);

  [[nodiscard]] int64_t bytes() const { return round_up(divide_up(outputs_, panel_) * panel_bytes(), 64); }
  // Fills `memory` from `source`, calling `progress` after every few megabytes.
  void pack(const Simd& simd, const Operand& source, std::byte* memory, const std::function<void()>& progress);

  [[nodiscard]] keel_dtype dtype() const { return dtype_; }
  [[nodiscard]] int64_t row_bytes() const { return panel_ * dtype_size(dtype_); }
  [[nodiscard]] int64_t panel_bytes() const { return inputs_ * row_bytes(); }
  [[nodiscard]] const std::byte* panel(int64_t index) const { return memory_ + index * panel_bytes(); }
  // Gives back a part of one row of the source, which is how a tied embedding is looked up.
  void unpack(Span span, void* to) const;

 private:
  keel_dtype dtype_;
  int64_t panel_;
  int64_t outputs_;
  int64_t inputs_;
  const std::byte* memory_ = nullptr;
};

}  // namespace keel::host
