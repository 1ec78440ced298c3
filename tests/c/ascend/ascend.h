/* What the Ascend driver's cases share. They run only against the double for CANN, which they also call directly. */
#ifndef TESTS_ASCEND_H
#define TESTS_ASCEND_H

#include "../../cann/control.h"
#include "../sharing/peer.h"
#include "vendor/cann/aclnn.h"
#include "vendor/cann/hccl.h"
#include "vendor/cann/hccl_raw.h"
#include "vendor/cann/profiler.h"
#include "vendor/cann/runtime.h"

#define ALL_CANN_CALLS(X)   \
  CANN_ACL_CALLS(X)         \
  CANN_ACL_PROGRAM_CALLS(X) \
  CANN_RT_CALLS(X)          \
  CANN_PROFILER_CALLS(X) CANN_HCCL_CALLS(X) CANN_HCCL_RAW_CALLS(X) CANN_DESCRIPTOR_CALLS(X) CANN_ACLNN_CALLS(X)

/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are declarators. */
#define CANN_MEMBER(Result, name, parameters, need) Result(*name) parameters;
extern struct cann {
  ALL_CANN_CALLS(CANN_MEMBER)
} cann;

#define assert_acl(call) assert_int_equal(call, 0)
/* The double counts this as a broken rule. Any other that it counts fails the case, as does whatever is not freed. */
#define assert_rejected(call, status, text) check_rejected(call, status, text)
void check_rejected(int got, int expected, const char *text);
/* Likewise for a wait whose timeout runs out. */
void assert_expires(int status);

/* Makes the call unless `status` already holds a failure. */
#define TRY(call) (status = status ? status : (call))
/* At how many of its first calls each function is to be failed. */
int64_t failing_turns(void);

/* Loads Keel anew, with a CANN that lacks the symbols, which are separated by commas. */
void omit(const char *symbols);
/* Until the case ends, or let_streams_go(). */
void hold_streams(void);
void let_streams_go(void);
/* Does what torch_npu does to use a device. It is reset when the case ends. */
void set_device(int32_t index);

keel_device *open_npu(int index);
bool has_fact(keel_facts *facts, const char *name);
keel_tensor *wrap_floats(keel_device *device, void *memory, int64_t count);
keel_event *submit_copy(keel_queue *queue, keel_tensor *target, keel_tensor *source);

#endif
