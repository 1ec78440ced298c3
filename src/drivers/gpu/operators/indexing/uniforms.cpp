#include "drivers/gpu/operators/indexing/uniforms.h"

#include <bit>

namespace keel::gpu::indexing {

Check check_row_value(Steps& steps, const char* port, const char* expected) {
  return steps.check([=](int64_t bits, int64_t row) {
    const double value = std::bit_cast<float>(static_cast<uint32_t>(bits));
    return format("'{}': expected {}, got {} for row {}", port, expected, value, row);
  });
}

Check check_uniform(Steps& steps) { return check_row_value(steps, "uniform", "0 or more and less than 1"); }

}  // namespace keel::gpu::indexing
