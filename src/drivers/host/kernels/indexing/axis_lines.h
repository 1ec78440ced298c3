// A tensor as lines that run along some of its axes, and the better way to walk them.
#pragma once

#include "drivers/host/matrix.h"

namespace keel::host {

// Lines are numbered in the row-major order of the other axes. They come in `groups()` of `width()` neighbours.
class AxisLines {
 public:
  // `axes` has a bit for each axis that the lines run along. Each line is walked alone.
  static AxisLines along(const Layout& x, uint32_t axes) { return {x, axes, x.type.rank}; }
  // Neighbouring lines are walked together, one to each vector lane, if that suits the strides of `x` better.
  // `joins_steps` says that the walker fills its vectors from several steps, where few lines are densely interleaved.
  static AxisLines best_for(const Layout& x, uint32_t axes, bool joins_steps = false);

  [[nodiscard]] bool is_across() const { return width_ > 1; }
  [[nodiscard]] int64_t groups() const { return groups_; }
  [[nodiscard]] int64_t width() const { return width_; }
  [[nodiscard]] int64_t length() const { return length_; }

  // For a tensor with the same other axes. Along, a row is a line. Across, row `group·length + step` has one step of
  // each line in a group.
  [[nodiscard]] Matrix matrix(const Simd& simd, const Operand& operand) const;

 private:
  // Of the other axes, those from `first_inner` on run across a group.
  AxisLines(const Layout& x, uint32_t axes, int32_t first_inner);

  std::vector<int64_t> order_;  // The groups' axes, the lines' own, and those across a group.
  int32_t first_along_ = 0;
  int32_t first_across_ = 0;
  int64_t groups_ = 1;
  int64_t length_ = 1;
  int64_t width_ = 1;
};

}  // namespace keel::host
