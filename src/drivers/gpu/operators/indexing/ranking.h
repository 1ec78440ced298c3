// Putting elements in order, as the keys of rank_keys.cl.
#pragma once

#include "drivers/gpu/operators/indexing/indexing.h"

namespace keel::gpu::indexing {

// NaN is larger than every number in the first two. The last has the largest number first.
enum class Order : uint8_t { largest_first, smallest_first, nan_last };

// Up to this many are found without sorting the rest.
inline constexpr int64_t kFewKeys = 128;

// The keys of the first `kept` elements of each line, in order. `source` is [line, position], of floats or of keys.
Operand first_keys(Steps& steps, const Operand& source, int64_t kept, Order order = Order::largest_first);

// The `bits` of key_of_entry(), for buckets from 0 up to and including `last_bucket`.
int64_t entry_bits(int64_t entries, int64_t last_bucket);

}  // namespace keel::gpu::indexing
