// The sum or extreme of a line, from those of its stretches.
#pragma once

#include <utility>

#include "drivers/host/simd/indexing.h"

namespace keel::host {

class LineTotal {
 public:
  explicit LineTotal(Fold op) : op_(op) {}

  // Gives whether the stretch has the line's extreme so far.
  bool add(float stretch) {
    const bool first = std::exchange(empty_, false);
    if (op_ == Fold::sum) {
      value_ = first ? stretch : value_ + stretch;
      return false;
    }
    const bool stays = std::isnan(value_) || (op_ == Fold::max ? stretch <= value_ : stretch >= value_);
    if (!first && stays) return false;
    value_ = stretch;
    return true;
  }

  [[nodiscard]] float value() const { return static_cast<float>(value_); }

 private:
  Fold op_;
  bool empty_ = true;
  double value_ = 0;
};

}  // namespace keel::host
