// rope and dynamic_ntk.
#include <cmath>

#include "drivers/gpu/operators/rows/rows.h"

namespace keel::gpu::rowwise {

void plan_rope(Steps& steps, const Node& node) {
  const int32_t rank = node["q"].rank();
  const int32_t sequence_axis = std::max(rank - 3, 0);
  const Steps::Cuts cuts = {sequence_axis, -2, -1};
  const Operand q = steps.read(node["q"], cuts);
  const Operand k = node["k_out"] ? steps.read(node["k"], cuts) : Operand();
  const Operand cos = steps.read(node["cos"]);
  const int64_t heads = q.size(2) + (k ? k.size(2) : 0);
  const int64_t sections = node.integer("sections");
  const int64_t section = cos.size(1) / sections;
  const int64_t in_head = sections * divide_up(section, kOctet) + divide_up(q.size(3) - 2 * cos.size(1), 2 * kOctet);
  const int64_t items = q.size(0) * q.size(1) * heads * in_head;
  const Check check = steps.check([](int64_t rows, int64_t position) {
    return format("'positions': expected one of the {} rows of 'cos', got {}", rows, position);
  });
  steps.run(
      {"rope.cl", "rope"}, divide_up(items, kLanes), moving({q, q, k, k}),
      {items, steps.write(node["q_out"], cuts), steps.write(node["k_out"], cuts), q, k, cos, steps.read(node["sin"]),
       steps.read(node["positions"], {sequence_axis}), cos.size(0), q.size(1), Hint{q.size(2)}, Hint{heads},
       Hint{q.size(3)}, Hint{section}, Hint{sections}, Hint{node.text("mode") == "interleaved"}, check});
}

void plan_dynamic_ntk(Steps& steps, const Node& node) {
  constexpr double kFlopsInAngle = 60;
  const Operand positions = steps.read(node["positions"]);
  const Operand lengths = steps.read(node["seq_lens"]);
  const Operand inv_freq = steps.read(node["inv_freq"]);
  const Operand cos = steps.write(node["cos"]);
  const int64_t tokens = cos.size(0);
  const int64_t pairs = cos.size(1);
  const int64_t sequences = lengths ? lengths.size(0) : 1;
  const int64_t max_position = node.integer("max_position");
  const bool scales = !inv_freq && max_position > 0 && sequences > 0;

  Operand ends;
  if (sequences > 1 && (scales || (inv_freq && inv_freq.size(0) > 1))) {
    ends = steps.scratch(KEEL_I64, {1, 1, sequences});
    sum_along_lines(steps, ends, divided(lengths, {1, 1, sequences}), false);
  }
  Operand last_positions;
  if (scales) {
    last_positions = steps.scratch(KEEL_I64, {sequences});
    steps.run({"dynamic_ntk.cl", "find_last_positions"}, sequences, moving({positions}),
              {last_positions, positions, ends, tokens});
  }

  const Check bad_length = steps.check([tokens](int64_t length, int64_t sequence) {
    return format("'seq_lens': expected lengths that sum to {}, got {} for sequence {}", tokens, length, sequence);
  });
  const Check bad_total = steps.check([tokens](int64_t total, int64_t /*unused*/) {
    return format("'seq_lens': expected lengths that sum to {}, got {}", tokens, total);
  });
  Cost cost = moving({cos, cos});
  cost.flops = kFlopsInAngle * static_cast<double>(cos.count());
  // With no sequences there is no row of frequencies to read, and the check fails.
  steps.run(
      {"dynamic_ntk.cl", "rope_tables"}, divide_up(cos.count(), kLanes) + (lengths ? 1 : 0), cost,
      {cos, steps.write(node["sin"]), positions, lengths, sequences > 0 ? inv_freq : Operand(), ends, last_positions,
       tokens, sequences, Hint{pairs}, std::log2(node.attrs().real("base")) / static_cast<double>(pairs),
       node.attrs().real("factor"), max_position, bad_length, bad_total});
}

}  // namespace keel::gpu::rowwise
