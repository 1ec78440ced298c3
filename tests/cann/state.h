// What the files of the double's runtime share among themselves.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>

#include "double.h"

CANN_ACL_CALLS(DOUBLE_DECLARE)
CANN_ACL_PROGRAM_CALLS(DOUBLE_DECLARE)
CANN_RT_CALLS(DOUBLE_DECLARE)

#pragma GCC visibility push(default)
namespace cann_double {

// One lock guards everything, and no task runs under it.
class Lock : public std::unique_lock<std::mutex> {
 public:
  Lock();
};

// One T for the process, never destroyed, since streams may be running at exit.
template <class T>
T &the() {
  static auto *const only = new T;
  return *only;
}

template <class T>
T &given(T *pointer) {
  if (!pointer) reject(ACL_ERROR_INVALID_PARAM, "a pointer is NULL");
  return *pointer;
}

// A handle that no other object has had, so that a stale one is never taken for a live one.
void *new_handle();
int64_t setting(const char *name, int64_t preset);

struct Context {
  aclrtContext handle;
  int32_t device;
};
// These take the lock themselves.
Context current_context();
int32_t logical_id(int32_t device);
bool has_peer_access(int32_t device, int32_t peer);
void destroy_streams_of(aclrtContext context);
// For a task that waits for long.
bool stream_is_aborted();
// Makes this thread the one that runs a stream of `context`.
void become_stream_thread(Context context);

// The number of this process's server in a super pod, and that of a device there.
std::optional<int64_t> server();
uint32_t super_pod_device_id(int32_t device);

// Some device memory.
struct Allocation {
  Allocation(size_t size, int descriptor = -1, size_t offset = 0);
  ~Allocation();
  Allocation(const Allocation &) = delete;
  Allocation &operator=(const Allocation &) = delete;

  std::byte *address = nullptr;  // As the program sees it.
  size_t bytes;
  std::byte *contents;  // In the same place within a page.
  size_t page = 4096;
  int32_t device = 0;
  bool imported = false;
  bool distant = false;  // Imported from another device.
  bool reachable = true;
  int names = 0;
};
void add_allocation(const std::shared_ptr<Allocation> &allocation);
void remove_allocation(const void *address);
// Rejects a range that is not within one.
std::shared_ptr<Allocation> find_allocation(const void *address, size_t bytes);
// Lets go of what reach() has given this thread.
void forget_reached() noexcept;

}  // namespace cann_double
#pragma GCC visibility pop
