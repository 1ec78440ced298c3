#include "drivers/gpu/operators/products/tiling.h"

namespace keel::gpu {
namespace {

constexpr int32_t kLaneShift = 7;
constexpr int32_t kTileLanes = 1 << kLaneShift;

}  // namespace

Tiling Tiling::of(const Traits& traits, const Problem& problem) {
  constexpr int64_t kMostRounds = 16;
  // A few rows stream the weights, which a GPU does fastest along their rows. On a CPU each group costs more.
  const int32_t streaming_shift = traits.is_cpu ? 5 : 2;
  const int64_t enough_groups = int64_t{traits.units} * 3;
  const auto groups = [&](const Tiling& tiling) {
    return problem.count * divide_up(problem.rows, tiling.rows()) * divide_up(problem.columns, tiling.columns());
  };

  // The tile doubles while there is something to gain: each time, a round has half as many runs.
  Tiling tiling{.lane_shift = problem.rows > 2 ? 2 : problem.rows > 1 ? 1 : 0};
  while (tiling.place_shift < kLaneShift - (problem.is_exact ? 2 : 0)) {
    const bool can_widen = tiling.columns() < problem.columns;
    const bool can_lengthen = tiling.rows() < problem.rows;
    if (!can_widen && !can_lengthen) break;
    Tiling larger = tiling;
    ++larger.place_shift;
    if (can_widen && (!can_lengthen || tiling.columns() <= tiling.rows())) ++larger.across_shift;

    const int64_t round = kTileLanes >> larger.place_shift;
    const bool fills_lanes = round >= problem.runs;
    const bool shares_more = problem.rows > kSide || tiling.place_shift < streaming_shift;
    const bool stays_brief = divide_up(problem.runs, round) <= kMostRounds;
    if (!fills_lanes && !(shares_more && stays_brief && groups(larger) >= enough_groups)) break;
    tiling = larger;
  }
  return tiling;
}

Kernel Tiling::kernel(const Traits& traits, std::string_view file, std::string name) {
  constexpr int64_t kFloats = kSide * kSide * (2 * kTileLanes + 8);
  return {.file = file,
          .name = std::move(name),
          .lanes = kTileLanes,
          .shared_bytes = kFloats * int64_t{sizeof(float)},
          .defines = traits.is_cpu ? "LANES_TAKE_TURNS" : ""};
}

}  // namespace keel::gpu
