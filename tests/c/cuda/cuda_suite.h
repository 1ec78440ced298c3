/* What the CUDA driver's cases share. They run only against the double for CUDA, which they also call as PyTorch would.
 */
#ifndef TESTS_CUDA_SUITE_H
#define TESTS_CUDA_SUITE_H

#include "../../cuda/control.h"
#include "../sharing/peer.h"
#include "vendor/cuda/driver.h"
#include "vendor/cuda/nvrtc.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are declarators. */
#define DECLARE_CALL(Result, name, parameters, need) Result name parameters;
CUDA_DRIVER_CALLS(DECLARE_CALL)

#define assert_cuda(call) assert_int_equal(call, CUDA_SUCCESS)

/* These four last until the case ends, or for the first until let_streams_go(). */
void hold_streams(void);
void let_streams_go(void);
/* Makes a device's primary context current. */
CUcontext use_device(CUdevice device);
CUstream vendor_stream(int priority);
void fail_call(const char *name, int status, int skip, int times);

keel_device *open_gpu(int index);
keel_queue *adopt(keel_device *device, CUstream stream);
CUdeviceptr address_of(keel_tensor *tensor);
keel_tensor *wrap_floats(keel_device *device, void *memory, int64_t count);

#endif
