/* Streams and fences. Each stream has a thread that works through a list of tasks. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "device.h"
#include "elements.h"
#include "kernels.h"
#include "memory.h"

#define NANOSECONDS_PER_SECOND 1000000000

struct outcome {
  mockrt_status status;
  char message[MOCKRT_MESSAGE_BYTES];
  mockrt_span *spans;
  size_t span_count;
};

struct mockrt_fence {
  struct device *device;
  bool reached;
  struct outcome outcome;
};

enum task_kind { KERNEL, UPLOAD, DOWNLOAD, HOST_CALL, FENCE };

struct task {
  struct task *next;
  enum task_kind kind;
  mockrt_kernel kernel; /* A copy is a cast with one side in host memory. */
  mockrt_host_fn function;
  void *user;
  mockrt_fence *fence;
};

struct mockrt_stream {
  struct device *device;
  pthread_t thread;
  pthread_cond_t called; /* There is a new task, or it is time to stop. */
  struct task *first;
  struct task **end;
  bool stopping;
  struct outcome outcome; /* Of the work since the last fence. */
};

static mockrt_status translate_task(const struct device *device, struct task *task) {
  mockrt_status status = translate(device, &task->kernel.workspace);
  for (int i = 0; i < MOCKRT_MAX_INPUTS && task->kind != UPLOAD && !status; ++i) {
    status = translate(device, &task->kernel.inputs[i]);
  }
  for (int i = 0; i < MOCKRT_MAX_OUTPUTS && task->kind != DOWNLOAD && !status; ++i) {
    status = translate(device, &task->kernel.outputs[i]);
  }
  return status;
}

static void record_failure(mockrt_stream *stream, mockrt_status status) {
  stream->outcome.status = status;
  snprintf(stream->outcome.message, sizeof stream->outcome.message, "%s", mockrt_last_error());
}

static int64_t now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * (int64_t)NANOSECONDS_PER_SECOND + now.tv_nsec;
}

static void add_span(struct outcome *outcome, mockrt_span span) {
  mockrt_span *spans = realloc(outcome->spans, (outcome->span_count + 1) * sizeof *spans);
  if (!spans) return;
  spans[outcome->span_count++] = span;
  outcome->spans = spans;
}

/* The device is locked on entry and on return, and not while the work itself runs. */
static void run_task(mockrt_stream *stream, struct task *task) {
  struct device *device = stream->device;
  if (task->kind == FENCE) {
    if (fault_is_due(device, MOCKRT_FAULT_FENCE)) record_failure(stream, MOCKRT_INJECTED_FAULT);
    task->fence->outcome = stream->outcome;
    task->fence->reached = true;
    stream->outcome = (struct outcome){.status = MOCKRT_OK};
    pthread_cond_broadcast(&device->changed);
  } else if (task->kind == HOST_CALL) {
    pthread_mutex_unlock(&device->mutex);
    task->function(task->user);
    pthread_mutex_lock(&device->mutex);
  } else if (stream->outcome.status == MOCKRT_OK) {
    mockrt_status status = translate_task(device, task);
    device->usage.kernels += task->kind == KERNEL;
    pthread_mutex_unlock(&device->mutex);
    const int64_t start_ns = now_ns();
    if (!status) status = run_kernel(&task->kernel);
    const mockrt_span span = {task->kernel.tag, start_ns, now_ns()};
    pthread_mutex_lock(&device->mutex);
    add_span(&stream->outcome, span);
    if (status) record_failure(stream, status);
  }
}

static void *serve(void *argument) {
  mockrt_stream *stream = argument;
  struct device *device = stream->device;
  pthread_mutex_lock(&device->mutex);
  while (stream->first || !stream->stopping) {
    struct task *task = stream->first;
    if (!task || device->stalled) {
      pthread_cond_wait(task ? &device->changed : &stream->called, &device->mutex);
      continue;
    }
    stream->first = task->next;
    if (!stream->first) stream->end = &stream->first;
    run_task(stream, task);
    free(task);
  }
  pthread_mutex_unlock(&device->mutex);
  return NULL;
}

static mockrt_status start_stream(struct device *device, mockrt_stream **out_stream) {
  if (fault_is_due(device, MOCKRT_FAULT_STREAM_CREATE)) return MOCKRT_INJECTED_FAULT;
  mockrt_stream *stream = malloc(sizeof *stream);
  if (stream) *stream = (mockrt_stream){.device = device, .called = PTHREAD_COND_INITIALIZER, .end = &stream->first};
  if (!stream || pthread_create(&stream->thread, NULL, serve, stream) != 0) {
    free(stream);
    return report(MOCKRT_NO_MEMORY, "cannot start a stream");
  }
  ++device->usage.streams;
  *out_stream = stream;
  return MOCKRT_OK;
}

mockrt_status mockrt_stream_create(mockrt_stream **stream) {
  struct device *device = lock_device(NULL);
  return device ? unlock_device(device, start_stream(device, stream)) : MOCKRT_WRONG_DEVICE;
}

mockrt_status mockrt_stream_destroy(mockrt_stream *stream) {
  struct device *device = lock_device(stream->device);
  if (!device) return MOCKRT_WRONG_DEVICE;
  stream->stopping = true;
  pthread_cond_signal(&stream->called);
  --device->usage.streams;
  unlock_device(device, MOCKRT_OK);
  pthread_join(stream->thread, NULL);
  free(stream->outcome.spans);
  free(stream);
  return MOCKRT_OK;
}

static mockrt_status append(mockrt_stream *stream, const struct task *task) {
  if (task->kind == KERNEL && fault_is_due(stream->device, MOCKRT_FAULT_LAUNCH)) return MOCKRT_INJECTED_FAULT;
  if (task->kind == FENCE && fault_is_due(stream->device, MOCKRT_FAULT_FENCE_RECORD)) return MOCKRT_INJECTED_FAULT;
  struct task *copy = malloc(sizeof *copy);
  if (!copy) return report(MOCKRT_NO_MEMORY, "cannot queue a task");
  *copy = *task;
  *stream->end = copy;
  stream->end = &copy->next;
  pthread_cond_signal(&stream->called);
  stream->device->usage.fences += task->kind == FENCE;
  return MOCKRT_OK;
}

static mockrt_status enqueue(mockrt_stream *stream, const struct task *task) {
  struct device *device = lock_device(stream->device);
  return device ? unlock_device(device, append(stream, task)) : MOCKRT_WRONG_DEVICE;
}

static mockrt_tensor dense_like(const mockrt_tensor *tensor, const void *host_memory) {
  mockrt_tensor dense = *tensor;
  dense.address = (char *)host_memory;
  int64_t stride = 1;
  for (int axis = dense.rank - 1; axis >= 0; --axis) {
    dense.strides[axis] = stride;
    stride *= dense.shape[axis];
  }
  return dense;
}

mockrt_status mockrt_upload(mockrt_stream *stream, const mockrt_tensor *target, const void *source) {
  const mockrt_kernel copy = {.opcode = MOCKRT_CAST, .inputs = {dense_like(target, source)}, .outputs = {*target}};
  return enqueue(stream, &(struct task){.kind = UPLOAD, .kernel = copy});
}

mockrt_status mockrt_download(mockrt_stream *stream, void *target, const mockrt_tensor *source) {
  const mockrt_kernel copy = {.opcode = MOCKRT_CAST, .inputs = {*source}, .outputs = {dense_like(source, target)}};
  return enqueue(stream, &(struct task){.kind = DOWNLOAD, .kernel = copy});
}

mockrt_status mockrt_launch(mockrt_stream *stream, const mockrt_kernel *kernel) {
  return enqueue(stream, &(struct task){.kind = KERNEL, .kernel = *kernel});
}

mockrt_status mockrt_call_host(mockrt_stream *stream, mockrt_host_fn function, void *user) {
  return enqueue(stream, &(struct task){.kind = HOST_CALL, .function = function, .user = user});
}

mockrt_status mockrt_fence_record(mockrt_stream *stream, mockrt_fence **fence) {
  mockrt_fence *created = malloc(sizeof *created);
  if (!created) return report(MOCKRT_NO_MEMORY, "cannot make a fence");
  *created = (mockrt_fence){.device = stream->device};
  const mockrt_status status = enqueue(stream, &(struct task){.kind = FENCE, .fence = created});
  if (status) {
    free(created);
  } else {
    *fence = created;
  }
  return status;
}

static struct timespec time_after(int64_t nanoseconds) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  time.tv_nsec += nanoseconds % NANOSECONDS_PER_SECOND;
  time.tv_sec += nanoseconds / NANOSECONDS_PER_SECOND + time.tv_nsec / NANOSECONDS_PER_SECOND;
  time.tv_nsec %= NANOSECONDS_PER_SECOND;
  return time;
}

mockrt_status mockrt_fence_wait(mockrt_fence *fence, int64_t timeout_ns) {
  const struct timespec deadline = time_after(timeout_ns < 0 ? INT64_MAX : timeout_ns);
  struct device *device = lock_device(fence->device);
  if (!device) return MOCKRT_WRONG_DEVICE;
  int error = 0;
  while (!fence->reached && error != ETIMEDOUT) {
    error = pthread_cond_clockwait(&device->changed, &device->mutex, CLOCK_MONOTONIC, &deadline);
  }
  const struct outcome outcome =
      fence->reached ? fence->outcome : (struct outcome){.status = MOCKRT_TIMED_OUT, .message = "timed out"};
  return unlock_device(device, outcome.status ? report(outcome.status, "%s", outcome.message) : MOCKRT_OK);
}

mockrt_status mockrt_fence_spans(mockrt_fence *fence, const mockrt_span **spans, size_t *count) {
  struct device *device = lock_device(fence->device);
  if (!device) return MOCKRT_WRONG_DEVICE;
  *spans = fence->outcome.spans;
  *count = fence->outcome.span_count;
  return unlock_device(device, MOCKRT_OK);
}

mockrt_status mockrt_fence_destroy(mockrt_fence *fence) {
  struct device *device = lock_device(fence->device);
  if (!device) return MOCKRT_WRONG_DEVICE;
  --device->usage.fences;
  free(fence->outcome.spans);
  free(fence);
  return unlock_device(device, MOCKRT_OK);
}
