// libopapi.so. It shares no code with Keel's kernels, and is written for plainness rather than speed.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <span>
#include <utility>

#include "../descriptors.h"
#include "../halves.h"
#include "loops.h"

namespace cann_double {
namespace {

// Each builds on those before it.
#include "arrays.inc"
#include "phase.inc"
//
#include "elementwise.inc"
#include "lines.inc"
//
#include "indexing.inc"

// An operator's own function takes a Phase in place of the first phase's two results.
template <auto Plan, const char *Name, class Signature>
struct Phases;

template <auto Plan, const char *Name, class... Parameters>
struct Phases<Plan, Name, void(Parameters...)> {
  static aclnnStatus first(Parameters... parameters, uint64_t *workspace_bytes, aclOpExecutor **executor) {
    Phase phase(Name, workspace_bytes, executor);
    return Plan(phase, parameters...);
  }
  static aclnnStatus second(void *workspace, uint64_t workspace_bytes, aclOpExecutor *executor, aclrtStream stream) {
    run_executor(Name, workspace, workspace_bytes, executor, stream);
    return ACL_SUCCESS;
  }
};

#define DEFINE_PHASES(X, Name, ...)                                                               \
  constexpr char k##Name[] = #Name;                                                               \
  constexpr auto aclnn##Name##GetWorkspaceSize = Phases<Name, k##Name, void(__VA_ARGS__)>::first; \
  constexpr auto aclnn##Name = Phases<Name, k##Name, void(__VA_ARGS__)>::second;
CANN_ACLNN_OPERATORS(DEFINE_PHASES, )

}  // namespace
}  // namespace cann_double

CANN_ACLNN_CALLS(DOUBLE_EXPORT)
