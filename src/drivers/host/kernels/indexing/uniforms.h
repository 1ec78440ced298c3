// The samplers' random numbers.
#pragma once

#include "base/error.h"
#include "base/uniform_draw.h"
#include "drivers/host/node.h"

namespace keel::host {

inline void check_row_value(bool holds, const char* port, const char* expected, double value, int64_t row) {
  if (!holds) fail(KEEL_OUT_OF_RANGE, "'{}': expected {}, got {} for row {}", port, expected, value, row);
}

class Uniforms {
 public:
  explicit Uniforms(const Node& node)
      : given_(node.matrix("uniform", 1)), rng_(node.matrix("rng", 1)), seed_(node.attrs().integer("seed")) {}

  // From 0 up to but not including 1.
  [[nodiscard]] double at(const Frame& frame, int64_t row, int64_t draw) const {
    if (given_) {
      float spare = 0;
      const double u = *given_.read(frame, {row, draw, 1}, &spare);
      check_row_value(u >= 0 && u < 1, "uniform", "0 or more and less than 1", u, row);
      return u;
    }
    const auto seed = static_cast<uint64_t>(rng_ ? rng_.integer(frame, row, 0) : seed_);
    const auto step = static_cast<uint64_t>(rng_ ? rng_.integer(frame, row, 1) : row);
    return uniform_draw({seed, step, static_cast<uint32_t>(draw)});
  }

 private:
  Matrix given_;
  Matrix rng_;
  int64_t seed_;
};

}  // namespace keel::host
