// The calls that the shim makes for itself, in the CANN that the program has loaded.
#pragma once

#include "vendor/cann/aclnn.h"
#include "vendor/cann/aclop.h"
#include "vendor/cann/launches.h"
#include "vendor/cann/runtime.h"

namespace keel::shim::acl {

namespace signature {
#define KEEL_SIGNATURE(Result, name, parameters, need) using name = Result parameters;  // NOLINT(*-macro-parentheses)
CANN_ACL_CALLS(KEEL_SIGNATURE)
CANN_ACL_PROGRAM_CALLS(KEEL_SIGNATURE)
CANN_ACL_LAUNCH_CALLS(KEEL_SIGNATURE)
CANN_DESCRIPTOR_CALLS(KEEL_SIGNATURE)
CANN_ACLOP_CALLS(KEEL_SIGNATURE)
CANN_ACLOP_DESCRIPTOR_CALLS(KEEL_SIGNATURE)
#undef KEEL_SIGNATURE
}  // namespace signature

// Null if no library that is loaded has it.
void* find_loaded(const char* name) noexcept;

// Declares a member, and clears `complete` if it is missing.
#define KEEL_OWN_CALL(name) signature::name* const name = found<signature::name>(#name)

struct OwnCalls {
  bool complete = true;

 protected:
  template <class Signature>
  Signature* found(const char* name) noexcept {
    void* const address = find_loaded(name);
    complete = complete && address;
    return reinterpret_cast<Signature*>(address);
  }
};

// Without all of these, nothing is scheduled.
struct Runtime : OwnCalls {
  KEEL_OWN_CALL(aclrtGetDevice);
  KEEL_OWN_CALL(aclrtGetCurrentContext);
  KEEL_OWN_CALL(aclrtSetCurrentContext);
  KEEL_OWN_CALL(aclrtCreateEventExWithFlag);
  KEEL_OWN_CALL(aclrtRecordEvent);
  KEEL_OWN_CALL(aclrtQueryEventStatus);
  KEEL_OWN_CALL(aclrtDestroyEvent);
};
const Runtime& runtime() noexcept;

// Null if this thread has none.
aclrtContext current_context() noexcept;

// Lends the thread a context. One of Keel's keeps it, since CANN has no way to take it off.
class InContext {
 public:
  explicit InContext(aclrtContext context) noexcept;
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext();

 private:
  aclrtContext restored_ = nullptr;
};

}  // namespace keel::shim::acl
