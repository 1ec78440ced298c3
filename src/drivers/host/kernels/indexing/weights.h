// A row of a sampler's weights, and where its running sum would cross a value if it were sorted.
#pragma once

#include "drivers/host/simd/indexing.h"

namespace keel::host {

// For probabilities whose largest is `largest`. If that is infinite, only the infinite ones count.
Weighting weighting_of_probabilities(float largest);
Weighting weighting_of_logits(float largest, float temperature);

// A weight's place in descending order, in which ties keep the order of the row.
struct SortedPlace {
  float weight;
  int64_t tie;  // How many equal weights come before it.
  int64_t rank;
  double running_sum;  // Up to and including it.
};

class RowWeights {
 public:
  // `weights` may be `x`. `pool` has room for `count` and kRankSlack more.
  RowWeights(const Simd& simd, const Weighting& weighting, const float* x, int64_t count, float* weights, float* pool);

  [[nodiscard]] double total() const { return total_; }

  // The first positive weight whose running sum reaches or exceeds `sum`, or else the last. There must be one.
  [[nodiscard]] SortedPlace first_reaching(double sum) const { return search(sum, false); }
  [[nodiscard]] SortedPlace first_exceeding(double sum) const { return search(sum, true); }
  [[nodiscard]] int64_t position_of(const SortedPlace& place) const;

 private:
  [[nodiscard]] SortedPlace search(double sum, bool strictly) const;

  const Simd& simd_;
  const Indexing& indexing_;
  const float* weights_;
  int64_t count_;
  float* pool_;
  double total_ = 0;
};

}  // namespace keel::host
