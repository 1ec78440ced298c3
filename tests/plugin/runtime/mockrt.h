/*
 * The interface of a pretend NPU's vendor runtime: a test double that knows nothing of Keel.
 *
 * It has a real runtime's habits. Work runs later, on a thread per stream. A thread must choose its device before it
 * calls anything else. Device addresses fault if the host touches them. Freeing memory waits for nothing.
 */
#ifndef MOCKRT_H
#define MOCKRT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MOCKRT_API __attribute__((visibility("default")))
#define MOCKRT_DEVICE_COUNT 2
#define MOCKRT_DEVICE_BYTES (INT64_C(1) << 30)
#define MOCKRT_PAGE_BYTES 4096
#define MOCKRT_NAME_BYTES 65
#define MOCKRT_MAX_RANK 16
#define MOCKRT_MAX_INPUTS 4
#define MOCKRT_MAX_OUTPUTS 2

typedef enum mockrt_status {
  MOCKRT_OK,
  MOCKRT_WRONG_DEVICE, /* The thread has not chosen the device that the call is about. */
  MOCKRT_NO_MEMORY,
  MOCKRT_BAD_ADDRESS, /* Work reached outside the device's live allocations. */
  MOCKRT_BAD_INDEX,
  MOCKRT_TIMED_OUT,
  MOCKRT_INJECTED_FAULT,
} mockrt_status;

typedef enum mockrt_type {
  MOCKRT_ABSENT,
  MOCKRT_F32,
  MOCKRT_F16,
  MOCKRT_BF16,
  MOCKRT_F64,
  MOCKRT_I8,
  MOCKRT_U8,
  MOCKRT_I32,
  MOCKRT_I64,
  MOCKRT_BOOL,
} mockrt_type;

typedef struct mockrt_tensor {
  char *address; /* Of the element whose indices are all 0. */
  mockrt_type type;
  int rank;
  int64_t shape[MOCKRT_MAX_RANK];
  int64_t strides[MOCKRT_MAX_RANK]; /* In elements. */
} mockrt_tensor;

/* Each comment is: inputs -> outputs; scalars. */
typedef enum mockrt_opcode {
  MOCKRT_CAST,        /* a -> y */
  MOCKRT_ADD,         /* a, b? -> y; the stand-in for b */
  MOCKRT_MUL,         /* likewise */
  MOCKRT_FILL,        /* x?, mask? -> y; value */
  MOCKRT_LINEAR,      /* x, weight, bias?, residual? -> y */
  MOCKRT_RMS_NORM,    /* x, weight, bias?, residual? -> y, sum?; epsilon, weight offset. Workspace: a row of doubles. */
  MOCKRT_GATHER_ROWS, /* x, index -> y */
  MOCKRT_CACHE_ROWS,  /* k, v?, slots -> k_cache, v_cache? */
} mockrt_opcode;

typedef struct mockrt_kernel {
  mockrt_opcode opcode;
  mockrt_tensor inputs[MOCKRT_MAX_INPUTS];
  mockrt_tensor outputs[MOCKRT_MAX_OUTPUTS];
  double scalars[2];
  mockrt_tensor workspace;
  int64_t tag; /* The caller's own. */
} mockrt_kernel;

/* When a kernel or a copy ran, on CLOCK_MONOTONIC. */
typedef struct mockrt_span {
  int64_t tag, start_ns, end_ns;
} mockrt_span;

/* What a device holds now, and how many kernels it has ever run. */
typedef struct mockrt_usage {
  int64_t bytes, streams, fences, kernels;
} mockrt_usage;

typedef enum mockrt_fault {
  MOCKRT_FAULT_MALLOC,
  MOCKRT_FAULT_STREAM_CREATE,
  MOCKRT_FAULT_LAUNCH,
  MOCKRT_FAULT_FENCE_RECORD,
  MOCKRT_FAULT_FENCE, /* The fence is reached, and reports that its work failed. */
  MOCKRT_FAULT_COUNT,
} mockrt_fault;

typedef struct mockrt_stream mockrt_stream;
typedef struct mockrt_fence mockrt_fence;
typedef void (*mockrt_host_fn)(void *user);

/* Explains this thread's latest failure. */
MOCKRT_API const char *mockrt_last_error(void);

MOCKRT_API int mockrt_device_count(void);
MOCKRT_API mockrt_status mockrt_set_device(int index);
MOCKRT_API mockrt_status mockrt_get_usage(mockrt_usage *usage);

/* New memory is not zeroed. */
MOCKRT_API mockrt_status mockrt_malloc(void **address, int64_t bytes);
MOCKRT_API mockrt_status mockrt_free(void *address);

/*
 * Sharing takes a handshake. The importer asks for its pid, which is not getpid(). The owner allocates whole pages,
 * names them once only, and allows that pid. The importer opens the name, which fails if the device has that memory
 * already. Both sides end with mockrt_free(), and the owner's spoils the memory for importers who still have it.
 */
MOCKRT_API mockrt_status mockrt_ipc_pid(int32_t *pid);
MOCKRT_API mockrt_status mockrt_ipc_malloc(void **address, int64_t bytes);
MOCKRT_API mockrt_status mockrt_ipc_name(void *address, char *name);
MOCKRT_API mockrt_status mockrt_ipc_allow(void *address, int32_t pid);
MOCKRT_API mockrt_status mockrt_ipc_open(void **address, int64_t *bytes, const char *name);

MOCKRT_API mockrt_status mockrt_stream_create(mockrt_stream **stream);
MOCKRT_API mockrt_status mockrt_stream_destroy(mockrt_stream *stream);

/* These return at once. After a failure, the stream skips its copies and kernels up to the next fence. */
MOCKRT_API mockrt_status mockrt_upload(mockrt_stream *stream, const mockrt_tensor *target, const void *source);
MOCKRT_API mockrt_status mockrt_download(mockrt_stream *stream, void *target, const mockrt_tensor *source);
MOCKRT_API mockrt_status mockrt_launch(mockrt_stream *stream, const mockrt_kernel *kernel);
MOCKRT_API mockrt_status mockrt_call_host(mockrt_stream *stream, mockrt_host_fn function, void *user);

MOCKRT_API mockrt_status mockrt_fence_record(mockrt_stream *stream, mockrt_fence **fence);
/* Gives the result of the work since the previous fence. A negative timeout is forever. */
MOCKRT_API mockrt_status mockrt_fence_wait(mockrt_fence *fence, int64_t timeout_ns);
/* Of the work that a fence, which has been reached, ends. They last as long as the fence. */
MOCKRT_API mockrt_status mockrt_fence_spans(mockrt_fence *fence, const mockrt_span **spans, size_t *count);
MOCKRT_API mockrt_status mockrt_fence_destroy(mockrt_fence *fence);

/* The rest lets tests stage what real hardware does only by chance. */

/* Makes the `nth` such operation from now on fail, once. 0 calls that off. */
MOCKRT_API mockrt_status mockrt_inject(mockrt_fault fault, int64_t nth);
/* While the device is stalled, its streams take work and start none. */
MOCKRT_API mockrt_status mockrt_stall(bool stalled);
/* A pretend remote rank, absent at first. `listener` is called whenever it arrives, and may be NULL. */
MOCKRT_API mockrt_status mockrt_peer_set(bool present);
MOCKRT_API mockrt_status mockrt_peer_get(bool *present);
MOCKRT_API mockrt_status mockrt_peer_listen(mockrt_host_fn listener, void *user);

#endif
