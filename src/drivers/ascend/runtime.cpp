#include "runtime.h"

#include <unistd.h>

namespace keel::ascend {

Runtime& acl() {
  static auto* const runtime = new Runtime;
  return *runtime;
}

int32_t start_runtime() {
  static pid_t started_in = 0;
  if (started_in != 0 && started_in != getpid()) {
    fail(KEEL_UNAVAILABLE, "CANN was started before this process forked, and does not survive that: spawn it instead");
  }
  acl().load();
  recent_message = [] { return acl().aclGetRecentErrMsg.unchecked(); };
  // aclFinalize() is never called, since it would end CANN for every other user in the process.
  const aclError started = acl().aclInit.unchecked(nullptr);
  if (started != ACL_ERROR_REPEAT_INITIALIZE) acl().aclInit.check(started);
  started_in = getpid();

  uint32_t count = 0;
  const aclError counted = acl().aclrtGetDeviceCount.unchecked(&count);
  if (counted == ACL_ERROR_RT_NO_DEVICE) return 0;
  acl().aclrtGetDeviceCount.check(counted);
  return static_cast<int32_t>(count);
}

}  // namespace keel::ascend
