#include "drivers/host/kernels/indexing/weights.h"

#include <algorithm>
#include <numeric>

namespace keel::host {
namespace {

// Sums are f32 over this many weights, and f64 beyond.
constexpr int64_t kRun = 512;
// After this many pivots from among the weights, the rest halve the range of floats, which no input can prolong.
constexpr int kSampledPivots = 40;

float median_of_three(const float* x, int64_t count) {
  const auto [low, high] = std::minmax(x[count / 4], x[count - 1 - count / 4]);
  return std::clamp(x[count / 2], low, high);
}

float halfway_in_bits(float low, float high) {
  return std::bit_cast<float>(std::midpoint(std::bit_cast<uint32_t>(low), std::bit_cast<uint32_t>(high)));
}

}  // namespace

Weighting weighting_of_probabilities(float largest) {
  if (largest == INFINITY) return {Weighting::Kind::infinite};
  // Dividing by a power of two changes no draw, and keeps the sum of a run finite.
  return {Weighting::Kind::finite, largest > 0x1p110F ? 0.5F / kRun : 1};
}

Weighting weighting_of_logits(float largest, float temperature) {
  if (std::isinf(largest)) return {Weighting::Kind::infinite};
  return {Weighting::Kind::exponential, temperature > 0x1p-127F ? 1 / temperature : 0x1p127F, largest};
}

RowWeights::RowWeights(const Simd& simd, const Weighting& weighting, const float* x, int64_t count, float* weights,
                       float* pool)
    : simd_(simd), indexing_(indexing_of(simd)), weights_(weights), count_(count), pool_(pool) {
  for (int64_t first = 0; first < count; first += kRun) {
    total_ += indexing_.weigh(weighting, x + first, weights + first, std::min(kRun, count - first));
  }
}

// Quickselect by mass. The pool holds the weights between `low` and `high`, among which the place is.
SortedPlace RowWeights::search(double sum, bool strictly) const {
  // Weights up to this one cannot together make up what lies beyond `sum`. Of a peaked row that is nearly all.
  const double negligible = std::max(total_ - sum, 0.0) / (2 * static_cast<double>(count_));
  float low = std::nextafter(static_cast<float>(negligible), 0.0F);
  float high = INFINITY;
  int64_t count = indexing_.sift(weights_, count_, low, high, pool_);
  double mass_before = 0;
  int64_t rank = 0;
  const auto crosses = [&](double mass) { return strictly ? mass > sum : mass >= sum; };

  for (int round = 0;; ++round, count = indexing_.sift(pool_, count, low, high, pool_)) {
    const float pivot = round < kSampledPivots ? median_of_three(pool_, count) : halfway_in_bits(low, high);
    double mass = mass_before;
    int64_t above = 0;
    int64_t equal = 0;
    for (int64_t first = 0; first < count; first += kRun) {
      const Tally tally = indexing_.tally(pool_ + first, std::min(kRun, count - first), pivot);
      mass += tally.mass_above;
      above += tally.above;
      equal += tally.equal;
    }
    // Rounding may leave `sum` just out of reach, so the search never turns to a part that is empty.
    if (above > 0 && (crosses(mass) || above == count)) {
      low = pivot;
      continue;
    }
    const auto through = [&](int64_t ties) { return mass + static_cast<double>(ties) * pivot; };
    if (equal > 0 && (crosses(through(equal)) || above + equal == count)) {
      const double needed = (sum - mass) / pivot;
      const double ties = strictly ? std::floor(needed) : std::ceil(needed) - 1;
      const auto tie = static_cast<int64_t>(std::clamp(ties, 0.0, static_cast<double>(equal - 1)));
      return {pivot, tie, rank + above + tie, through(tie + 1)};
    }
    high = pivot;
    mass_before = through(equal);
    rank += above + equal;
  }
}

int64_t RowWeights::position_of(const SortedPlace& place) const {
  int64_t at = -1;
  for (int64_t tie = 0; tie <= place.tie; ++tie) at += 1 + simd_.find(weights_ + at + 1, place.weight, count_ - at - 1);
  return at;
}

}  // namespace keel::host
