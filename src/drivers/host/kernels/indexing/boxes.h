// Tiles of work that has three dimensions.
#pragma once

#include <algorithm>
#include <array>

#include "drivers/host/kernel.h"

namespace keel::host {

struct Interval {
  int64_t first;
  int64_t end;

  [[nodiscard]] int64_t count() const { return end - first; }
};

// A dimension, in parts of `step`.
struct Cut {
  int64_t size = 0;
  int64_t step = 1;

  // Parts of nearly equal size, which is a multiple of `unit` and is `most` at most.
  static Cut evenly(int64_t size, int64_t most, int64_t unit = 1) {
    const int64_t parts = std::max<int64_t>(divide_up(size, std::max(most / unit * unit, unit)), 1);
    return {size, std::max(round_up(divide_up(size, parts), unit), unit)};
  }
  [[nodiscard]] int64_t parts() const { return divide_up(size, step); }
  [[nodiscard]] int64_t longest() const { return std::min(size, step); }
  [[nodiscard]] Interval part(int64_t index) const { return {index * step, std::min((index + 1) * step, size)}; }
};

class Boxes {
 public:
  Boxes() = default;
  Boxes(Cut outer, Cut middle, Cut inner)
      : outer_(outer),
        middle_(middle),
        inner_(inner),
        middle_parts_(middle.parts()),
        inner_parts_(inner.parts()),
        tiles_(outer.parts() * middle_parts_ * inner_parts_) {}
  // Takes as much of the outer dimension as makes a tile of about `elements`.
  Boxes(int64_t outer, Cut middle, Cut inner, int64_t elements)
      : Boxes(Cut::evenly(outer, elements / (middle.longest() * inner.longest() + kOverhead)), middle, inner) {}

  [[nodiscard]] int64_t tiles() const { return tiles_; }
  [[nodiscard]] std::array<Interval, 3> operator[](int64_t tile) const {
    const int64_t row = tile / inner_parts_;
    return {outer_.part(row / middle_parts_), middle_.part(row % middle_parts_), inner_.part(tile % inner_parts_)};
  }

 private:
  static constexpr int64_t kOverhead = 32;  // What one outer step costs, in elements.

  Cut outer_;
  Cut middle_;
  Cut inner_;
  // Kept, since the divisions would be a good part of a small copy.
  int64_t middle_parts_ = 0;
  int64_t inner_parts_ = 0;
  int64_t tiles_ = 0;
};

}  // namespace keel::host
