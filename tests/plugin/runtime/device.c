#include "device.h"

#include <stdarg.h>
#include <stdio.h>

static struct device devices[MOCKRT_DEVICE_COUNT] = {
    {.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER},
    {.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER},
};
static _Thread_local struct device *chosen;
static _Thread_local char message[MOCKRT_MESSAGE_BYTES];

mockrt_status report(mockrt_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  return status;
}

struct device *lock_device(const struct device *expected) {
  if (!chosen || (expected && expected != chosen)) {
    report(MOCKRT_WRONG_DEVICE, "this thread has not chosen the device");
    return NULL;
  }
  pthread_mutex_lock(&chosen->mutex);
  return chosen;
}

mockrt_status unlock_device(struct device *device, mockrt_status status) {
  pthread_mutex_unlock(&device->mutex);
  return status;
}

bool fault_is_due(struct device *device, mockrt_fault fault) {
  if (device->countdowns[fault] == 0 || --device->countdowns[fault] > 0) return false;
  report(MOCKRT_INJECTED_FAULT, "injected fault");
  return true;
}

const char *mockrt_last_error(void) { return message; }

int mockrt_device_count(void) { return MOCKRT_DEVICE_COUNT; }

mockrt_status mockrt_set_device(int index) {
  if (index < 0 || index >= MOCKRT_DEVICE_COUNT) return report(MOCKRT_WRONG_DEVICE, "there is no device %d", index);
  chosen = &devices[index];
  return MOCKRT_OK;
}

mockrt_status mockrt_get_usage(mockrt_usage *usage) {
  struct device *device = lock_device(NULL);
  if (!device) return MOCKRT_WRONG_DEVICE;
  *usage = device->usage;
  return unlock_device(device, MOCKRT_OK);
}

mockrt_status mockrt_inject(mockrt_fault fault, int64_t nth) {
  struct device *device = lock_device(NULL);
  if (!device) return MOCKRT_WRONG_DEVICE;
  device->countdowns[fault] = nth;
  return unlock_device(device, MOCKRT_OK);
}

mockrt_status mockrt_stall(bool stalled) {
  struct device *device = lock_device(NULL);
  if (!device) return MOCKRT_WRONG_DEVICE;
  device->stalled = stalled;
  pthread_cond_broadcast(&device->changed);
  return unlock_device(device, MOCKRT_OK);
}

mockrt_status mockrt_peer_set(bool present) {
  struct device *device = lock_device(NULL);
  if (!device) return MOCKRT_WRONG_DEVICE;
  device->peer_present = present;
  const mockrt_host_fn listener = device->peer_listener;
  void *user = device->peer_user;
  unlock_device(device, MOCKRT_OK);
  if (present && listener) listener(user);
  return MOCKRT_OK;
}

mockrt_status mockrt_peer_get(bool *present) {
  struct device *device = lock_device(NULL);
  if (!device) return MOCKRT_WRONG_DEVICE;
  *present = device->peer_present;
  return unlock_device(device, MOCKRT_OK);
}

mockrt_status mockrt_peer_listen(mockrt_host_fn listener, void *user) {
  struct device *device = lock_device(NULL);
  if (!device) return MOCKRT_WRONG_DEVICE;
  device->peer_listener = listener;
  device->peer_user = user;
  return unlock_device(device, MOCKRT_OK);
}
