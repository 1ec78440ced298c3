// The samplers' random numbers.
#pragma once

#include <Random123/philox.h>

#include "base/error.h"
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
    const philox4x32_ctr_t counter{
        {static_cast<uint32_t>(step), static_cast<uint32_t>(step >> 32), static_cast<uint32_t>(draw), 0}};
    const philox4x32_key_t key{{static_cast<uint32_t>(seed), static_cast<uint32_t>(seed >> 32)}};
    return (philox4x32_R(10, counter, key).v[0] >> 8) * 0x1p-24;
  }

 private:
  Matrix given_;
  Matrix rng_;
  int64_t seed_;
};

}  // namespace keel::host
