// How a large product is cut into calls that are each brief, since urgent work cannot interrupt one.
#pragma once

#include "drivers/gpu/device.h"

namespace keel::cuda {

struct Extents {
  int64_t matrices;
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

struct CutLimits {
  keel_dtype dtype;  // Of the factors.
  int64_t terms;     // How many rows of the library's each row of x becomes.
  bool converts_weights;
};

// The largest piece. Along each axis but the first, that is the whole or a multiple of 64.
Extents piece_of(const gpu::Traits& traits, const Extents& whole, const CutLimits& limits);

}  // namespace keel::cuda
