#include "drivers/gpu/operators/indexing/indexing.h"

namespace keel::gpu::indexing {

void plan_gather(Steps& steps, const Node& node) {
  const int32_t axis = resolve_axis(node.integer("axis"), node["x"].rank());
  const auto batch = static_cast<int32_t>(node.integer("batch_dims"));
  const Operand x = steps.read(node["x"], {batch, axis, axis + 1});
  const Operand index = steps.read(node["index"], {batch});
  const Operand y = steps.write(node["y"], {batch, axis, axis + node["index"].rank() - batch});
  const int64_t run = run_length(y, x);
  const int64_t items = y.count() / y.size(3) * divide_up(y.size(3), run);
  run_items(steps, {"gather.cl", "gather"}, items, moving(2 * y.bytes()),
            {y, x, index, items, y.size(1), y.size(2), y.size(3), x.size(2), Hint{run}, check_index(steps)});
}

}  // namespace keel::gpu::indexing
