#include "drivers/gpu/operators/indexing/ranking.h"

#include <algorithm>
#include <bit>

namespace keel::gpu::indexing {
namespace {

constexpr int64_t kKeyBytes = 8;
constexpr int64_t kKeysInGroup = 2048;
constexpr int64_t kRankingLanes = 256;
constexpr int64_t kSiftedByLane = 16;
static_assert(kSiftedByLane * kFewKeys <= kKeysInGroup, "all the keys of the lanes that pass must fit");

Kernel sorting_kernel(const char* name) { return {"ranking.cl", name, kRankingLanes, kKeysInGroup * kKeyBytes}; }

Cost sorting_cost(const Operand& source, double flops_per_key) {
  return {static_cast<double>(source.bytes()), flops_per_key * static_cast<double>(source.count())};
}

Operand sifted(Steps& steps, const Operand& source, int64_t kept, Order order) {
  const int64_t tiles = divide_up(source.size(1), kSiftedByLane * kRankingLanes);
  const Operand best = steps.scratch(KEEL_I64, {source.size(0), tiles * kept});
  steps.run(sorting_kernel("sift_tiles"), source.size(0) * tiles, sorting_cost(source, 60),
            {best, source, source.size(1), tiles, kept, Hint{static_cast<int64_t>(order)}});
  return best;
}

// The sorted runs of a line.
struct Runs {
  int64_t count;
  int64_t length;

  [[nodiscard]] Runs merged(int64_t kept) const { return {divide_up(count, 2), std::min(2 * length, kept)}; }
};

Operand merge_sorted(Steps& steps, const Operand& source, int64_t kept, Order order) {
  const int64_t lines = source.size(0);
  const uint64_t segment = std::bit_ceil<uint64_t>(std::clamp<int64_t>(source.size(1), 2, kKeysInGroup));
  const int64_t segment_bits = std::countr_zero(segment);
  Runs runs{divide_up(source.size(1), int64_t{1} << segment_bits), std::min(int64_t{1} << segment_bits, kept)};
  int64_t room = kept;
  for (Runs later = runs; later.count > 1; later = later.merged(kept))
    room = std::max(room, later.count * later.length);

  Operand sorted = steps.scratch(KEEL_I64, {lines * room});
  const int64_t in_group = std::min(kKeysInGroup >> segment_bits, lines * runs.count);
  steps.run(sorting_kernel("sort_runs"), divide_up(lines * runs.count, in_group),
            sorting_cost(source, static_cast<double>(4 * segment_bits * segment_bits)),
            {sorted, source, lines, source.size(1), runs.count, segment_bits, in_group, runs.length,
             Hint{static_cast<int64_t>(order)}});
  Operand spare = runs.count > 1 ? steps.scratch(KEEL_I64, {lines * room}) : Operand();
  for (; runs.count > 1; runs = runs.merged(kept)) {
    const int64_t items = lines * round_up(runs.count, 2) * runs.length;
    run_items(steps, {"ranking.cl", "merge_runs"}, items, moving(4 * kKeyBytes * items),
              {spare, sorted, items, runs.count, runs.length, runs.merged(kept).length});
    std::swap(sorted, spare);
  }
  sorted.layout = dense_layout(make_type(KEEL_I64, std::array{lines, kept}));
  return sorted;
}

}  // namespace

Operand first_keys(Steps& steps, const Operand& source, int64_t kept, Order order) {
  if (kept == 0) return steps.scratch(KEEL_I64, {source.size(0), 0});
  Operand left = source;
  while (kept <= kFewKeys && left.size(1) > kRankingLanes) {
    left = sifted(steps, left, kept, order);
    if (left.size(1) == kept) return left;
  }
  return merge_sorted(steps, left, kept, order);
}

int64_t entry_bits(int64_t entries, int64_t last_bucket) {
  const auto bits = static_cast<int64_t>(std::bit_width<uint64_t>(entries));
  if (bits + static_cast<int64_t>(std::bit_width<uint64_t>(last_bucket)) > 64) {
    fail(KEEL_UNSUPPORTED, "{} indices into {} places are more than this driver can sort", entries, last_bucket);
  }
  return bits;
}

}  // namespace keel::gpu::indexing
