// Marks a thread while it runs a custom kernel's tile. That may be the caller's own thread, in a run without a queue
// or in a wait that helps, where nothing else tells it from one that is free to wait for the device.
#pragma once

#include <utility>

namespace keel {

class CustomTile {
 public:
  CustomTile() noexcept : was_running_(std::exchange(running_, true)) {}
  CustomTile(const CustomTile&) = delete;
  CustomTile& operator=(const CustomTile&) = delete;
  ~CustomTile() { running_ = was_running_; }

  [[nodiscard]] static bool is_running() noexcept { return running_; }

 private:
  static inline thread_local constinit bool running_ = false;
  const bool was_running_;  // A kernel may call another.
};

}  // namespace keel
