/* The state of one pretend device, and the calling thread's choice of device. */
#ifndef MOCKRT_DEVICE_H
#define MOCKRT_DEVICE_H

#include <pthread.h>

#include "mockrt.h"

#define MOCKRT_MESSAGE_BYTES 160

struct device {
  pthread_mutex_t mutex;  /* Guards all of the device, its streams and fences too. */
  pthread_cond_t changed; /* A fence was reached, or a stall ended. */
  struct allocation *allocations;
  mockrt_usage usage;
  int64_t countdowns[MOCKRT_FAULT_COUNT];
  bool stalled;
  bool peer_present;
  mockrt_host_fn peer_listener;
  void *peer_user;
};

/* Sets this thread's message, and returns `status`. */
mockrt_status report(mockrt_status status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Locks the thread's device, which must be `expected` unless that is NULL. Gives NULL, with a message, otherwise. */
struct device *lock_device(const struct device *expected);

/* Returns `status`. */
mockrt_status unlock_device(struct device *device, mockrt_status status);

/* Counts one operation on a locked device. If it is the one to fail, sets the message and returns true. */
bool fault_is_due(struct device *device, mockrt_fault fault);

#endif
