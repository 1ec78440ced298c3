#include "cuda_suite.h"

static char holding;

static void release_hold(void *unused) {
  (void)unused;
  cuda_double_hold(0);
}

void hold_streams(void) {
  cuda_double_hold(1);
  defer(release_hold, &holding);
}

void let_streams_go(void) { run_deferred(&holding); }

static void pop_context(void *unused) {
  (void)unused;
  assert_cuda(cuCtxPopCurrent_v2(NULL));
}

static CUcontext contexts[2];

CUcontext use_device(CUdevice device) {
  assert_cuda(cuCtxPushCurrent_v2(contexts[device]));
  defer(pop_context, NULL);
  return contexts[device];
}

static void destroy_stream(void *stream) { assert_cuda(cuStreamDestroy_v2(stream)); }

CUstream vendor_stream(int priority) {
  CUstream stream = NULL;
  assert_cuda(cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, priority));
  defer(destroy_stream, stream);
  return stream;
}

static void stop_failing(void *name) { cuda_double_fail(name, 0, 0, 0); }

void fail_call(const char *name, int status, int skip, int times) {
  cuda_double_fail(name, status, skip, times);
  defer(stop_failing, case_text("%s", name));
}

keel_device *open_gpu(int index) { return open_device(case_text("cuda:%d", index), NONE); }

keel_queue *adopt(keel_device *device, CUstream stream) {
  keel_queue *queue = NULL;
  assert_ok(keel_queue_adopt(device, stream, NONE, &queue));
  return keep_queue(queue);
}

CUdeviceptr address_of(keel_tensor *tensor) {
  const keel_tensor_desc desc = describe(tensor);
  return (uintptr_t)desc.memory + desc.offset;
}

keel_tensor *wrap_floats(keel_device *device, void *memory, int64_t count) {
  const keel_tensor_desc desc = {.size = sizeof desc, .dtype = KEEL_F32, .rank = 1, .shape = &count, .memory = memory};
  keel_tensor *tensor = NULL;
  assert_ok(keel_tensor_wrap(device, &desc, NULL, NULL, &tensor));
  return keep_tensor(tensor);
}

static const char *const kinds[] = {"memory", "pinned", "ipc",         "stream",  "event",
                                    "module", "graph",  "ready graph", "program", "range"};
static int64_t live_before[COUNT(kinds)];
static int64_t rejections;

static void check_the_double_is_content(void *unused) {
  (void)unused;
  if (cuda_double_rejections() != rejections) fail_with("CUDA would reject %s", cuda_double_last_rejection());
  const int64_t until = now_ns() + 5 * A_SECOND; /* Keel's own threads free what a peer has just let go of. */
  for (size_t i = 0; i < COUNT(kinds); ++i) {
    while (cuda_double_live(kinds[i]) != live_before[i] && now_ns() < until) usleep(1000);
    const int64_t left = cuda_double_live(kinds[i]) - live_before[i];
    if (left != 0) fail_with("%d of the kind '%s' were not freed", (int)left, kinds[i]);
  }
  /* This program's, and the one that Keel keeps. */
  assert_soon(cuda_double_live("context") <= 2 * (int64_t)COUNT(contexts));
  CUcontext current = NULL;
  assert_cuda(cuCtxGetCurrent(&current));
  assert_null(current);
}

static void set_up(void) {
  rejections = cuda_double_rejections();
  for (size_t i = 0; i < COUNT(kinds); ++i) live_before[i] = cuda_double_live(kinds[i]);
  defer(check_the_double_is_content, NULL);
}

int main(void) {
  setenv("KEEL_CUDA_PATH", DOUBLE_FOLDER, true);
  setenv("KEEL_KERNEL_CACHE", DOUBLE_FOLDER "/kernels", false);
  unsetenv("KEEL_NVRTC_PATH");
  if (cuInit(0) != CUDA_SUCCESS) abort();
  for (CUdevice device = 0; device < (int)COUNT(contexts); ++device)
    cuDevicePrimaryCtxRetain(&contexts[device], device);
  return run_cases(set_up);
}
