// What libnnopbase.so keeps for libopapi.so. Handles are never used twice, so one that has been destroyed is known.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "double.h"
#include "vendor/cann/aclnn.h"

#pragma GCC visibility push(default)
namespace cann_double {

using Sizes = std::vector<int64_t>;

struct Tensor {
  aclDataType type = ACL_DT_UNDEFINED;
  Sizes shape;
  Sizes strides;
  const std::byte *first = nullptr;  // A device address.
  bool ends_its_storage = false;
};

struct Scalar {
  double real = 0;
  int64_t integer = 0;
  bool is_integer = false;
};

struct Work {
  const char *name = nullptr;
  std::vector<const void *> descriptors;
  uint64_t workspace_bytes = 0;
  std::function<void()> task;
};

// 0 for a type that the double does not know.
int64_t width_of(aclDataType type);

// Each rejects a handle that is null, destroyed, or of another kind.
Tensor look_up(const aclTensor *tensor);
Scalar look_up(const aclScalar *scalar);
Sizes look_up(const aclIntArray *array);

aclOpExecutor *make_executor(Work work);
// The second phase of the operator `name`.
void run_executor(const char *name, void *workspace, uint64_t workspace_bytes, aclOpExecutor *executor,
                  aclrtStream stream);

}  // namespace cann_double
#pragma GCC visibility pop
