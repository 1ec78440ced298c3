// A copy between two tensors of one type and shape, in tiles.
#pragma once

#include "drivers/host/kernels/indexing/boxes.h"
#include "drivers/host/matrix.h"
#include "drivers/host/simd/indexing.h"

namespace keel::host {

// Axes are taken in the target's order and merged. The two that matter most to the caches make a plane.
class StridedCopy {
 public:
  static constexpr int64_t kTileBytes = 128 << 10;

  StridedCopy(const Simd& simd, const Operand& from, const Operand& to, Reach reach = Reach::near);

  [[nodiscard]] int64_t bytes() const { return bytes_; }
  [[nodiscard]] int64_t tiles() const { return boxes_.tiles(); }
  void run(const Frame& frame, int64_t tile) const;

 private:
  const Indexing* indexing_;
  int64_t bytes_;
  PlaneCopy plane_{};
  // Each row of these is where a plane starts.
  Matrix from_;
  Matrix to_;
  Boxes boxes_;
};

}  // namespace keel::host
