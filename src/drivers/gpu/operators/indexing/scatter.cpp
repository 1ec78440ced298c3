#include "drivers/gpu/device.h"
#include "drivers/gpu/operators/indexing/ranking.h"

namespace keel::gpu::indexing {

void plan_scatter(Steps& steps, const Node& node) {
  if (node["updates"].count() == 0) return;
  const bool adds = node.text("op") == "add";
  const keel_dtype dtype = node["x"].dtype();
  if (adds && dtype == KEEL_F64 && !steps.traits().has_f64) fail(KEEL_UNSUPPORTED, "this device cannot add f64");
  const int32_t axis = resolve_axis(node.integer("axis"), node["x"].rank());
  const Operand index = steps.read(node["index"], {});
  const Operand updates = steps.read(node["updates"], {axis, axis + node["index"].rank()});
  const Operand x = steps.update(node["x"], {axis, axis + 1});

  const int64_t entries = index.count();
  const int64_t bits = entry_bits(entries, x.size(1));
  const Operand keys = steps.scratch(KEEL_I64, {1, entries});
  run_items(steps, {"scatter.cl", "key_places"}, entries, moving(2 * keys.bytes()),
            {keys, index, entries, x.size(1), bits, check_index(steps)});
  const Operand sorted = first_keys(steps, keys, entries);

  const bool is_summed_in_f32 = dtype == KEEL_F32 || dtype == KEEL_F16 || dtype == KEEL_BF16;
  int64_t run = run_length(x, updates);
  if (adds && run > 1) run = is_summed_in_f32 ? 8 : 1;
  const int64_t items = x.size(0) * entries * divide_up(x.size(2), run);
  run_items(steps, {"scatter.cl", "scatter"}, items, moving(3 * updates.bytes()),
            {x, updates, sorted, items, entries, x.size(2), x.size(1), bits, Hint{run}, Hint{adds}});
}

}  // namespace keel::gpu::indexing
