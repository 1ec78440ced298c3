#include "shims/acl/runtime.h"

#include <dlfcn.h>

#include "shims/acl/call.h"

namespace keel::shim::acl {

void* find_loaded(const char* name) noexcept {
  void* found = nullptr;
  for (const char* library : {"libascendcl.so", "libacl_rt.so", "libacl_op_compiler.so"}) {
    // The handle is kept, so that the address stays good.
    void* const handle = found ? nullptr : dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    if (handle) found = dlsym(handle, name);
  }
  dlerror();
  return found;
}

const Runtime& runtime() noexcept {
  static const Runtime calls;
  return calls;
}

aclrtContext current_context() noexcept {
  aclrtContext context = nullptr;
  return runtime().complete && runtime().aclrtGetCurrentContext(&context) == ACL_SUCCESS ? context : nullptr;
}

InContext::InContext(aclrtContext context) noexcept {
  aclrtContext own = in_call ? current_context() : nullptr;
  if (own != context && runtime().aclrtSetCurrentContext(context) == ACL_SUCCESS) restored_ = own;
}

InContext::~InContext() {
  if (restored_) runtime().aclrtSetCurrentContext(restored_);
}

}  // namespace keel::shim::acl
