#include "drivers/gpu/operators/rows/held_rows.h"

namespace keel::gpu::rowwise {

void plan_softmax(Steps& steps, const Node& node) {
  const int32_t axis = resolve_axis(node.integer("axis"), node["x"].rank());
  const Operand x = steps.read(node["x"], {axis, axis + 1}).swapped(1, 2);
  const Operand y = steps.write(node["y"], {axis, axis + 1}).swapped(1, 2);
  const HeldRows held(x.size(0) * x.size(1), x.size(2));

  Operand given;
  const auto pass = [&](const HeldRows& rows, const Operand& to, const Operand& from) {
    const Operand found = to ? Operand() : steps.scratch(KEEL_F32, {rows.rows, rows.parts, 2});
    rows.run(steps, {"softmax.cl", "softmax"}, moving({to, from, given}),
             {to, from, x.size(1), found, given, given ? given.size(1) : 0, Hint{node.integer("log")}});
    given = found;
  };
  if (held.parts > 1) pass(held, {}, x);
  for (HeldRows left = held; left.parts > kLanes; left = left.joining()) pass(left.joining(), {}, {});
  pass(held, y, x);
}

}  // namespace keel::gpu::rowwise
