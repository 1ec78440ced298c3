#include "operators.h"

#include "base/error.h"

namespace keel::ascend {

void load_operators() {}

void check_supported(const Device& /*device*/, const keel_program_node& node) {
  fail(KEEL_UNSUPPORTED, "'{}' has no mapping to aclnn", node.schema->name);
}

std::unique_ptr<Program> prepare_program(Device& /*device*/, const keel_prepare_args& /*args*/) {
  fail(KEEL_UNSUPPORTED, "no operator has a mapping to aclnn");
}

}  // namespace keel::ascend
