#include "drivers/cuda/products/cuts.h"

#include <algorithm>

#include "drivers/cuda/products/gemm.h"

namespace keel::cuda {
namespace {

// The size of about equal parts, which is a multiple of `unit` and, unless that is larger, at most `most`.
int64_t even_part(int64_t whole, int64_t most, int64_t unit) {
  if (whole <= most) return whole;
  const int64_t parts = divide_up(whole, std::max(most / unit * unit, unit));
  return std::min(round_up(divide_up(whole, parts), unit), whole);
}

}  // namespace

// A call is fast if it has a whole number of waves, in which each multiprocessor has one tile. So the result is cut
// first, down to one wave, and only then the sums.
Extents piece_of(const gpu::Traits& traits, const Extents& whole, const CutLimits& limits) {
  constexpr double kLongestCallNs = 150'000;
  constexpr int64_t kTileRows = 128;
  constexpr int64_t kTileColumns = 256;
  constexpr int64_t kLeastSide = 64;
  constexpr int64_t kUsualRows = 2048;
  constexpr int64_t kMostWaves = 4;
  // Tensor cores truncate as they add. A split x is to keep f32's accuracy, so its sums leave them sooner.
  const int64_t most_depth = limits.terms > 1 ? 2048 : 16384;
  // Weights that were just converted should still be in the cache.
  const int64_t most_weights = (limits.converts_weights ? 32 << 20 : 128 << 20) / dtype_size(limits.dtype);
  const auto multiplies =
      static_cast<int64_t>(kLongestCallNs * traits.flops_per_ns * speedup_of(traits, limits.dtype) / 2);
  const int64_t wave = traits.units * kTileRows * kTileColumns;

  const int64_t padded_rows = std::max(whole.rows * limits.terms, kLeastSide);
  const int64_t padded_columns = std::max(whole.columns, kLeastSide);
  const int64_t least_area = std::min(whole.matrices * padded_rows * padded_columns, wave);
  Extents piece{.depth = even_part(whole.depth, std::min(multiplies / least_area, most_depth), kLeastSide)};
  const int64_t area = std::clamp<int64_t>(multiplies / piece.depth / wave, 1, kMostWaves) * wave;

  // Whole waves matter more here than equal parts.
  const auto part = [](int64_t all, int64_t most, int64_t unit) {
    return all <= most ? all : std::min(std::max(most / unit * unit, unit), all);
  };
  const int64_t most_lines = most_weights / piece.depth;
  const int64_t usual_rows = even_part(whole.rows, kUsualRows / limits.terms, kTileRows) * limits.terms;
  piece.columns = part(whole.columns, std::min(area / usual_rows, most_lines), kTileColumns);
  const int64_t most_rows = std::min(area / std::max(piece.columns, kLeastSide), std::max(most_lines, kUsualRows));
  piece.rows = even_part(whole.rows, most_rows / limits.terms, kTileRows);
  const int64_t most_matrices =
      std::min(area / padded_rows / padded_columns, most_lines / std::max(padded_rows, padded_columns));
  piece.matrices = even_part(whole.matrices, std::max<int64_t>(most_matrices, 1), 1);
  return piece;
}

}  // namespace keel::cuda
