#include "drivers/host/kernels/rows/casts.h"
#include "drivers/host/kernels/rows/map.h"
#include "drivers/host/kernels/rows/rows.h"

namespace keel::host {

std::unique_ptr<Kernel> make_fill(const Node& node) {
  const keel_dtype dtype = node["y"].layout.type.dtype;
  const MapOperand value{{}, dtype, node.attrs().real("value")};
  if (!node["mask"]) return make_map(node, {{value}, dtype, Grid::kCheap, Cast(node.simd(), dtype, dtype)});
  const Loop select = elements_of(node.simd()).select(dtype_size(dtype));
  return make_map(node, {{{node["mask"], KEEL_BOOL}, value, {node["x"], dtype}}, dtype, Grid::kCheap, select});
}

}  // namespace keel::host
