// Waiting for this rank's part of the heap to change: on the caller's thread, or in a queue without the device.
#pragma once

#include <thread>

#include "comm/group/group.h"
#include "heap/word.h"

namespace keel::comm {

struct Allocation;

// False if the deadline comes first.
[[nodiscard]] bool await_condition(Group& group, Condition& condition, Deadline deadline);
Ref<Command> wait_command(Group& group, Allocation& allocation, const Condition& condition, int64_t timeout_ns);

// Watches the conditions of commands that are blocked, and has the engine launch them again. Its thread starts with the
// first. That holds nothing, so it is never the one to destroy the group.
class Lookout {
 public:
  // Between `add` and `remove`, only the lookout touches it.
  struct Entry {
    Condition condition;
    Deadline deadline = Deadline::never();
    std::optional<Error> failure;
  };

  explicit Lookout(Group& group) noexcept : group_(group) {}
  Lookout(const Lookout&) = delete;
  Lookout& operator=(const Lookout&) = delete;
  ~Lookout();

  void add(Entry& entry);
  void remove(const Entry& entry) noexcept;

 private:
  void run() noexcept;
  void rouse() noexcept;
  [[nodiscard]] bool has_news() noexcept;

  Group& group_;
  std::mutex mutex_;
  std::condition_variable roused_;
  std::vector<Entry*> entries_;
  bool changed_ = false;
  bool ending_ = false;
  std::thread thread_;
};

}  // namespace keel::comm
