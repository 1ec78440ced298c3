// How a group's lanes share a tile of a product. tile_sums.cl explains the terms. No choice here changes a bit.
#pragma once

#include "drivers/gpu/device.h"

namespace keel::gpu {

struct Tiling {
  static constexpr int64_t kRun = 32;
  static constexpr int64_t kSide = 4;

  // Of one matrix, of which there are `count`.
  struct Problem {
    int64_t count;
    int64_t rows;
    int64_t columns;
    int64_t runs;
    bool is_exact;
  };

  static Tiling of(const Traits& traits, const Problem& problem);
  // A kernel that is made of tile_sums.cl.
  static Kernel kernel(const Traits& traits, std::string_view file, std::string name);

  [[nodiscard]] int64_t rows() const { return int64_t{1} << (lane_shift + place_shift - across_shift); }
  [[nodiscard]] int64_t columns() const { return kSide << across_shift; }

  int32_t lane_shift = 0;
  int32_t across_shift = 0;
  int32_t place_shift = 0;
};

}  // namespace keel::gpu
