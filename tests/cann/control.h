// How a test steers the double for CANN. libruntime.so exports these.
//
// It also reads the environment:
//   CANN_DOUBLE_OMIT     symbols that no library has, separated by commas; one may end in '*'
//   CANN_DOUBLE_FAIL     NAME:STATUS[:SKIP[:TIMES]], separated by commas, as for cann_double_fail()
//   CANN_DOUBLE_ABORT    1 ends the process at the first call that breaks one of CANN's rules
//   CANN_DOUBLE_DEVICES  how many devices there are before ASCEND_RT_VISIBLE_DEVICES filters them; default 2
//   CANN_DOUBLE_SOC      the chip's name; default Ascend910B3
//   CANN_DOUBLE_SERVER   the number of this process's server in a super pod; by default there is none
//   CANN_DOUBLE_NETWORK_ERROR  what HcclGetCommAsyncError() reports; default 0
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

// After `skip` more calls of `name`, the next `times` give `status` and do nothing; -1 is all, and 0 undoes this.
// The name "task" means what streams run, so that it becomes a fault.
void cann_double_fail(const char *name, int status, int skip, int times);
// How often `name` has been called, or a task run.
int64_t cann_double_calls(const char *name);
// While this is on, no stream starts a task.
void cann_double_hold(int on);
// How many calls have broken a rule, and what was wrong with the last. The text lasts until this thread asks again.
int64_t cann_double_rejections(void);
const char *cann_double_last_rejection(void);
// How many there are of a kind: "memory", "pinned", "stream", "event", "context", "ipc", or a descriptor's type.
// "expired wait" counts the timeouts that have run out, each of which CANN logs as an error.
int64_t cann_double_live(const char *kind);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
