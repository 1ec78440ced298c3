#include "collectives.h"

#include "base/error.h"

namespace keel::ascend {

bool is_collective(const keel_program_node& /*node*/) { return false; }

void check_collective(const keel_program_node& node) {
  fail(KEEL_UNSUPPORTED, "'{}' is no collective", node.schema->name);
}

bool launch_collective(Stream& /*stream*/, const keel_launch_args& /*args*/, const keel_program_node& node,
                       std::span<const DenseTensor> /*inputs*/, std::span<const DenseTensor> /*outputs*/) {
  check_collective(node);
  return true;
}

}  // namespace keel::ascend
