#include "drivers/gpu/operators/indexing/ranking.h"

namespace keel::gpu::indexing {

void plan_top_k(Steps& steps, const Node& node) {
  const auto axis_last = [&](const char* port) { return node[port].swapped(node.integer("axis"), -1); };
  Operand x = steps.read(axis_last("x"), {-1});
  if (std::abs(x.stride(1)) > 1) x = steps.read_dense(x);
  const Operand values = steps.write(axis_last("values"), {-1});
  const Operand index = steps.write(axis_last("index"), {-1});
  const int64_t k = values.size(1);
  const Operand keys =
      first_keys(steps, x, k, node.integer("largest") != 0 ? Order::largest_first : Order::smallest_first);
  run_items(steps, {"top_k.cl", "write_top_k"}, keys.count(), moving(3 * keys.bytes()),
            {values, index, x, keys, keys.count(), k});
}

}  // namespace keel::gpu::indexing
