// Sleeps for a command that has given up the device, and has it launched again when there is news.
#pragma once

#include <condition_variable>
#include <thread>

#include "comm/group/post.h"
#include "sched/engine.h"

namespace keel::comm {

class Waker {
 public:
  Waker(const Post& post, Engine& engine) noexcept : post_(post), engine_(engine) {}
  Waker(const Waker&) = delete;
  Waker& operator=(const Waker&) = delete;
  ~Waker();

  // Replaces any earlier watch. The first starts the thread.
  void watch(Post::Awaited awaited, Deadline deadline);

 private:
  struct Watch {
    Post::Awaited awaited;
    Deadline deadline;
  };

  void change(std::optional<Watch> watch) noexcept;
  void run() noexcept;

  const Post& post_;
  Engine& engine_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Watch> watch_;  // A change to none ends the thread.
  std::atomic<uint64_t> changes_{0};
  bool asleep_ = false;  // On the post.
  std::thread thread_;
};

}  // namespace keel::comm
