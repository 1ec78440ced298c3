// What a collective operator asks of its group. Every driver that lays tensors out for one reads the operator here.
#pragma once

#include <keel/driver_group.h>

#include <string>
#include <vector>

#include "base/attrs.h"
#include "base/layout.h"

namespace keel {

// How a tensor travels: in parts that are cut along an axis, each dense, end to end. No sizes is one part.
struct Parts {
  int32_t axis = 0;
  std::vector<int64_t> sizes;
};

// A keel_collective that owns its text and arrays.
struct Collective {
  // Of the operator `name`. That of linear_parallel is its one exchange, in which sums travel as f32.
  static Collective of(std::string_view name, AttrView attrs, const Type& x, const Type& y, int32_t ranks);

  // It points into this.
  [[nodiscard]] keel_collective view() const noexcept;
  [[nodiscard]] bool reads_source(int32_t rank) const noexcept {
    return pattern != KEEL_PATTERN_BARRIER && (pattern != KEEL_PATTERN_BROADCAST || rank == root);
  }

  std::string description;
  int32_t pattern = KEEL_PATTERN_BARRIER;
  int32_t reduction = KEEL_REDUCE_SUM;
  keel_dtype dtype = KEEL_DTYPE_NONE;
  int32_t root = 0;
  int64_t count = 0;
  std::vector<int64_t> part_offsets;
  std::vector<int64_t> part_counts;
  std::vector<int64_t> receive_counts;
  Parts source;
  Parts target;
};

std::vector<int64_t> end_to_end(std::span<const int64_t> counts);

// What the ranks of linear_parallel must agree on, besides each exchange.
std::string describe_linear_parallel(AttrView attrs, const Type& x, const Type& y);

// All that ranks must agree on, as items separated by ", ". The collective is a valid one.
std::string whole_description(const keel_collective& call, int32_t ranks);

}  // namespace keel
