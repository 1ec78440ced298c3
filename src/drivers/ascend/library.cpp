#include "library.h"

#include "vendor/cann/hccl_types.h"

namespace keel::ascend {
namespace {

// The first two are what CANN's set_env.sh sets. Its devlib and stub folders hold only stubs for linking.
constexpr const char* kCannFolders =
    "$ASCEND_HOME_PATH/lib64:$ASCEND_TOOLKIT_HOME/lib64:"
    "/usr/local/Ascend/cann/lib64:/usr/local/Ascend/ascend-toolkit/latest/lib64";

// ACL's and HCCL's statuses do not collide.
keel_status status_for(int status) {
  switch (status) {
    case ACL_ERROR_BAD_ALLOC:
    case ACL_ERROR_RT_MEMORY_ALLOCATION:
    case ACL_ERROR_RT_NO_STREAM_RESOURCE:
    case HCCL_E_MEMORY:
      return KEEL_OUT_OF_MEMORY;
    case ACL_ERROR_FEATURE_UNSUPPORTED:
    case ACL_ERROR_RT_FEATURE_NOT_SUPPORT:
    case HCCL_E_NOT_SUPPORT:
      return KEEL_UNSUPPORTED;
    default:
      return KEEL_DEVICE_ERROR;
  }
}

}  // namespace

const char* (*recent_message)() = nullptr;

Library::Library(const char* name, const char* files, const char* feature, uint64_t flags)
    : VendorCalls({"CANN", name, files, kCannFolders, "KEEL_ASCEND_PATH", flags, feature}) {}

Error Library::translate(int status) const {
  const char* const given = recent_message ? recent_message() : nullptr;
  std::string message;
  for (const std::string_view word : split(given ? given : "", " \t\r\n")) append_item(message, word, " ");
  return {status_for(status), message};
}

bool Library::counts_as_failure(int status) const noexcept {
  return status != 0 && status != HCCL_E_AGAIN && status != ACL_ERROR_RT_STREAM_SYNC_TIMEOUT &&
         status != ACL_ERROR_RT_EVENT_SYNC_TIMEOUT && status != ACL_ERROR_REPEAT_INITIALIZE &&
         status != ACL_ERROR_RT_CONTEXT_NULL;
}

}  // namespace keel::ascend
