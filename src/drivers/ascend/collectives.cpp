#include "collectives.h"

#include "base/error.h"

namespace keel::ascend {

void load_collectives() {}

bool is_collective(const keel_program_node& /*node*/) { return false; }

void check_collective(const keel_program_node& node) {
  fail(KEEL_UNSUPPORTED, "'{}' is no collective", node.schema->name);
}

int32_t launch_collective(Stream& /*stream*/, const keel_launch_args& /*args*/, const keel_driver_group& /*group*/,
                          const keel_program_node& node, const DenseTensor& /*x*/, const DenseTensor& /*y*/) {
  check_collective(node);
  return KEEL_LAUNCH_DONE;
}

}  // namespace keel::ascend
