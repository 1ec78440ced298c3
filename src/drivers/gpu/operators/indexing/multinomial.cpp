#include <algorithm>
#include <numeric>

#include "drivers/gpu/operators/indexing/uniforms.h"

namespace keel::gpu::indexing {
namespace {

constexpr int64_t kFan = 16;

// The nodes of each stored level of the tree of multinomial.cl.
std::vector<int64_t> tree_levels(int64_t weights) {
  std::vector<int64_t> levels{divide_up(std::max<int64_t>(weights, 1), kFan)};
  while (levels.back() > kFan) levels.push_back(divide_up(levels.back(), kFan));
  return levels;
}

}  // namespace

void plan_multinomial(Steps& steps, const Node& node) {
  constexpr int64_t kPlanes = 3;
  constexpr int64_t kBytesOfNode = 64;
  constexpr int64_t kDrawsInTurn = 8;
  constexpr int64_t kMostTurns = 16384;
  const Operand probs = steps.read(node["probs"]);
  const Operand given = steps.read(node["uniform"]);
  const Operand rng = steps.read(node["rng"]);
  const Operand index = steps.write(node["index"]);
  const int64_t rows = index.size(0);
  const int64_t draws = index.size(1);
  const int64_t count = probs.size(1);

  const std::vector<int64_t> levels = tree_levels(count);
  const Operand weights = steps.scratch(KEEL_F32, {rows, levels[0] * kFan});
  const Operand sums = steps.scratch(KEEL_F32, {rows, kPlanes, std::reduce(levels.begin(), levels.end())});
  for (int64_t level = 1; const int64_t nodes : levels) {
    run_items(steps, {"multinomial.cl", "sum_level"}, rows * nodes, moving(2 * kBytesOfNode * rows * nodes),
              {sums, weights, probs, rows, count, nodes, level++});
  }

  const Check check = check_uniform(steps);
  const auto draw = [&](int64_t first, int64_t parts, int64_t in_lane, bool removes) {
    run_items(steps, {"multinomial.cl", "draw_indices", 64}, rows * parts,
              moving(rows * parts * in_lane * kBytesOfNode * (std::ssize(levels) + 1)),
              {index, sums, weights, given, rng, node.integer("seed"), rows, count, levels.size(), first, parts,
               in_lane, Hint{removes}, check});
  };
  // Without replacement, each draw waits for the one before, until nothing can be left.
  const int64_t removing = node.integer("replacement") != 0 ? 0 : std::min(draws - 1, count);
  const int64_t in_turn = std::max(kDrawsInTurn, divide_up(removing, kMostTurns));
  for (int64_t first = 0; first < removing; first += in_turn) draw(first, 1, std::min(in_turn, removing - first), true);
  draw(removing, draws - removing, 1, false);
}

}  // namespace keel::gpu::indexing
