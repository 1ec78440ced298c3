// How a test steers the double for CUDA, which runs kernels on the CPU. Its libcuda.so.1 exports these.
//
// It also reads the environment:
//   CUDA_DOUBLE_ARCH     90, the default, or another such as 80 or 86, which has less shared memory
//   CUDA_DOUBLE_UNITS    how many multiprocessors; default 132, or 108 before sm_90. The memory's speed follows it
//   CUDA_DOUBLE_DEVICES  how many devices there are; default 2
//   CUDA_DOUBLE_MEMORY   each one's bytes; default 16 GiB
//   CUDA_DOUBLE_PEERS    0 if they cannot reach each other's memory
//   CUDA_DOUBLE_VERSION  what cuDriverGetVersion() gives; default 13000
//   CUDA_DOUBLE_FAIL     NAME:STATUS[:SKIP[:TIMES]], separated by commas, as for cuda_double_fail()
//   CUDA_DOUBLE_ABORT    1 ends the process at the first call or kernel that breaks one of CUDA's rules
//   CUDA_DOUBLE_SOURCES  a folder: NVRTC only writes each source there, and kernels and cuBLASLt do nothing
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

// After `skip` more calls of `name`, the next `times` give `status` and do nothing; -1 is all, and 0 undoes this.
// The name "kernel" means each that a stream runs, and the status is then sticky.
void cuda_double_fail(const char *name, int status, int skip, int times);
// How often `name` has been called, or a kernel run.
int64_t cuda_double_calls(const char *name);
// From now on the device's calls give `status`, and its work is dropped. 0 undoes this, as a new process would.
void cuda_double_lose(int device, int status);
// While this is on, no stream starts any work.
void cuda_double_hold(int on);
// How many calls and kernels have broken a rule, and how the last did. The text lasts until this thread asks again.
int64_t cuda_double_rejections(void);
const char *cuda_double_last_rejection(void);
// The text of the last NVTX mark or range, likewise.
const char *cuda_double_last_mark(void);
// How many of a kind have been made and not destroyed: "memory", "pinned", "ipc", "stream", "event", "module",
// "graph", "ready graph", "program", "range", or "context", which counts references.
int64_t cuda_double_live(const char *kind);

// For doubles of other libraries. The first puts work in a stream, or in its capture, and gives a CUresult. It calls
// `release`, if that is not null, once the work can run no more. The work calls the second for each range of device
// memory that it touches, which gives 0, and loses the device, if the range is not all in one allocation.
int cuda_double_enqueue(void *stream, void (*work)(void *), void (*release)(void *), void *argument);
int cuda_double_reach(const void *address, size_t bytes);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
