// libnnopbase.so.
#include "descriptors.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

CANN_DESCRIPTOR_CALLS(DOUBLE_DECLARE)

namespace cann_double {
namespace {

constexpr int kInvalid = ACLNN_ERR_PARAM_INVALID;

struct Executor {
  Work work;
  int32_t device;
  bool repeatable = false;
};

std::mutex mutex;
uintptr_t last_handle = 0;

template <class Handle, class Object>
class Registry {
 public:
  explicit Registry(const char *kind) noexcept : kind_(kind) {}

  Handle *add(Object object) {
    const std::lock_guard lock(mutex);
    auto *const handle = reinterpret_cast<Handle *>(last_handle += 16);
    objects_.emplace(handle, std::move(object));
    count_live(kind_, 1);
    return handle;
  }

  template <class Use>
  auto with(const Handle *handle, Use use) {
    const std::lock_guard lock(mutex);
    return use(find(handle)->second);
  }

  Object get(const Handle *handle) {
    return with(handle, [](const Object &object) { return object; });
  }

  void remove(const Handle *handle) {
    const std::lock_guard lock(mutex);
    objects_.erase(find(handle));
    count_live(kind_, -1);
  }

  bool has(const void *handle) {
    const std::lock_guard lock(mutex);
    return objects_.contains(handle);
  }

 private:
  auto find(const Handle *handle) {
    if (!handle) reject(ACLNN_ERR_PARAM_NULLPTR, std::string("a null ") + kind_);
    const auto found = objects_.find(handle);
    if (found == objects_.end()) reject(kInvalid, std::string("an ") + kind_ + " that has been destroyed or used up");
    return found;
  }

  const char *kind_;
  std::map<const void *, Object> objects_;
};

Registry<aclTensor, Tensor> tensors("aclTensor");
Registry<aclScalar, Scalar> scalars("aclScalar");
Registry<aclIntArray, Sizes> arrays("aclIntArray");
Registry<aclOpExecutor, Executor> executors("aclOpExecutor");

template <class T>
Scalar scalar_at(const void *place) {
  T value;
  std::memcpy(&value, place, sizeof value);
  if constexpr (std::is_integral_v<T>) {
    return {static_cast<double>(value), value, true};
  } else {
    return {value, 0, false};
  }
}

}  // namespace

int64_t width_of(aclDataType type) {
  switch (type) {
    case ACL_INT8:
    case ACL_UINT8:
    case ACL_BOOL:
      return 1;
    case ACL_FLOAT16:
    case ACL_BF16:
      return 2;
    case ACL_FLOAT:
    case ACL_INT32:
      return 4;
    case ACL_DOUBLE:
    case ACL_INT64:
      return 8;
    default:
      return 0;
  }
}

aclTensor *aclCreateTensor(const int64_t *shape, uint64_t rank, aclDataType type, const int64_t *strides,
                           int64_t offset, aclFormat format, const int64_t *storage_shape, uint64_t storage_rank,
                           void *data) {
  if (rank > 0 && (!shape || !strides)) reject(ACLNN_ERR_PARAM_NULLPTR, "no shape or strides");
  if (storage_rank > 0 && !storage_shape) reject(ACLNN_ERR_PARAM_NULLPTR, "no shape of the storage");
  expect(width_of(type) > 0 && format == ACL_FORMAT_ND, kInvalid, "a type or format that the double does not have");
  expect(reinterpret_cast<uintptr_t>(data) % 32 == 0, kInvalid, "data that is not aligned to 32 bytes");
  expect(offset >= 0, kInvalid, "a negative offset");
  int64_t storage = 1;
  for (uint64_t i = 0; i < storage_rank; ++i) storage *= storage_shape[i];
  int64_t last = offset;
  for (uint64_t i = 0; i < rank; ++i) {
    expect(shape[i] >= 0 && strides[i] >= 0, kInvalid, "a negative size or stride");
    last += (shape[i] - 1) * strides[i];
  }
  expect(last < storage || std::count(shape, shape + rank, 0) > 0, kInvalid, "a view that reaches past its storage");
  return tensors.add({type,
                      {shape, shape + rank},
                      {strides, strides + rank},
                      static_cast<const std::byte *>(data) + offset * width_of(type),
                      last + 1 == storage});
}

aclScalar *aclCreateScalar(void *value, aclDataType type) {
  expect(value, ACLNN_ERR_PARAM_NULLPTR, "no value");
  switch (type) {
    case ACL_FLOAT:
      return scalars.add(scalar_at<float>(value));
    case ACL_DOUBLE:
      return scalars.add(scalar_at<double>(value));
    case ACL_INT32:
      return scalars.add(scalar_at<int32_t>(value));
    case ACL_INT64:
      return scalars.add(scalar_at<int64_t>(value));
    default:
      reject(kInvalid, "a type of scalar that the double does not have");
  }
}

aclIntArray *aclCreateIntArray(const int64_t *values, uint64_t count) {
  if (count > 0 && !values) reject(ACLNN_ERR_PARAM_NULLPTR, "no values");
  return arrays.add({values, values + count});
}

aclnnStatus aclDestroyTensor(const aclTensor *tensor) {
  if (tensor) tensors.remove(tensor);
  return ACL_SUCCESS;
}

aclnnStatus aclDestroyScalar(const aclScalar *scalar) {
  if (scalar) scalars.remove(scalar);
  return ACL_SUCCESS;
}

aclnnStatus aclDestroyIntArray(const aclIntArray *array) {
  if (array) arrays.remove(array);
  return ACL_SUCCESS;
}

aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor *executor) {
  expect(executor, ACLNN_ERR_INNER_NULLPTR, "no executor");
  executors.with(executor, [](Executor &found) { found.repeatable = true; });
  return ACL_SUCCESS;
}

aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor *executor) {
  expect(executor, ACLNN_ERR_INNER_NULLPTR, "no executor");
  expect(executors.get(executor).repeatable, kInvalid, "an executor that was not made repeatable");
  executors.remove(executor);
  return ACL_SUCCESS;
}

Tensor look_up(const aclTensor *tensor) { return tensors.get(tensor); }
Scalar look_up(const aclScalar *scalar) { return scalars.get(scalar); }
Sizes look_up(const aclIntArray *array) { return arrays.get(array); }

aclOpExecutor *make_executor(Work work) { return executors.add({std::move(work), current_device()}); }

void run_executor(const char *name, void *workspace, uint64_t workspace_bytes, aclOpExecutor *executor,
                  aclrtStream stream) {
  Executor found = executors.get(executor);
  if (!found.repeatable) executors.remove(executor);
  Work &work = found.work;
  expect(std::strcmp(work.name, name) == 0, kInvalid, "the executor of another operator");
  expect(found.device == current_device(), kInvalid, "an executor that was planned on another device");
  for (const void *descriptor : work.descriptors) {
    expect(tensors.has(descriptor) || scalars.has(descriptor) || arrays.has(descriptor), kInvalid,
           "a descriptor was destroyed between the two phases");
  }
  const uint64_t needed = work.workspace_bytes;
  expect(needed == 0 || (workspace && workspace_bytes >= needed), kInvalid, "too small a workspace");
  expect(needed == 0 || reinterpret_cast<uintptr_t>(workspace) % 32 == 0, kInvalid, "a workspace that is not aligned");
  enqueue(stream, [workspace, needed, task = std::move(work.task)] {
    // So that a workspace which has been freed, or which lies over a tensor, shows.
    if (needed) std::memset(reach(workspace, needed), 0xFF, needed);
    task();
  });
}

}  // namespace cann_double

CANN_DESCRIPTOR_CALLS(DOUBLE_EXPORT)
