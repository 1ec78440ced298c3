// gating and moe_combine.
#include <algorithm>

#include "drivers/gpu/operators/indexing/ranking.h"

namespace keel::gpu::indexing {
namespace {

// See write_local_experts(). The words travel as arguments, so that a recorded plan needs no memory of the host's.
Operand table_of_local_experts(Steps& steps, std::span<const int64_t> local, int64_t experts) {
  constexpr int64_t kInWord = 32;
  constexpr int32_t kWordsInCall = 32;
  if (local.empty()) return {};
  const Operand table = steps.scratch(KEEL_I64, {divide_up(experts, kInWord)});
  int64_t before = 0;
  for (int64_t first = 0; first < table.count(); first += kWordsInCall) {
    Integers words(kWordsInCall);
    for (int64_t i = 0; i < kWordsInCall; ++i) {
      words[i] = before << kInWord;
      for (; before < std::ssize(local) && local[before] / kInWord == first + i; ++before) {
        words[i] |= int64_t{1} << (local[before] % kInWord);
      }
    }
    const Operand part = table.sliced(0, first, first + kWordsInCall);
    steps.run({"routing.cl", "write_local_experts", kWordsInCall}, 1, {}, {part, part.count(), words});
  }
  return table;
}

}  // namespace

void plan_gating(Steps& steps, const Node& node) {
  const Operand ids = steps.read(node["expert_ids"]);
  const int64_t experts = node.integer("num_experts");
  const int64_t dropped = node["offsets"].count() - 1;
  const int64_t choices = ids.count();
  const int64_t bits = entry_bits(choices, dropped);
  const Check check = steps.check([experts](int64_t id, int64_t token) {
    return format("'expert_ids': expected -1 or one of the {} experts, got {} for token {}", experts, id, token);
  });
  const Operand table = table_of_local_experts(steps, node.ints("local_experts"), experts);
  const Operand keys = steps.scratch(KEEL_I64, {1, choices});
  run_items(steps, {"routing.cl", "key_choices"}, choices, moving(2 * keys.bytes()),
            {keys, ids, table, choices, ids.size(1), experts, dropped, bits, check});
  const Operand sorted = first_keys(steps, keys, choices);
  run_items(steps, {"routing.cl", "write_routes"}, std::max(choices, dropped + 1), moving(3 * keys.bytes()),
            {steps.write(node["token_index"]), steps.write(node["offsets"]), steps.write(node["source_index"]),
             steps.write(node["inverse"]), sorted, choices, ids.size(1), dropped, bits});
}

void plan_moe_combine(Steps& steps, const Node& node) {
  const Operand x = steps.read(node["x"]);
  const Operand inverse = steps.read(node["inverse"]);
  const Operand weights = steps.read(node["weights"]);
  const Operand y = steps.write(node["y"]);
  const Check check = steps.check([rows = x.size(0)](int64_t row, int64_t token) {
    return format("'inverse': expected -1 or one of the {} rows of 'x', got {} for token {}", rows, row, token);
  });
  run_items(steps, {"routing.cl", "moe_combine"}, y.size(0) * divide_up(y.size(1), 8), moving(x.bytes() + y.bytes()),
            {y, x, inverse, weights, y.size(0), Hint{inverse.size(1)}, y.size(1), check});
}

}  // namespace keel::gpu::indexing
