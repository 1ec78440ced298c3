// Sockets in a process that may fork or exit at any moment.
#pragma once

#include <sys/types.h>

#include <mutex>
#include <string_view>

namespace keel::ucx {

// Held while UCX's global state or the set of sockets changes, and across fork().
std::recursive_mutex& process_mutex() noexcept;

// Call it before the first socket is made.
void watch_process();

// True from exit() on, when UCX's destructors may have run. Ask with the mutex held.
bool ucx_is_gone() noexcept;

[[noreturn]] void fail_with_errno(std::string_view what);

// Has a forked child close a socket, which would otherwise hide this process's death from its peer or keep its port.
class HiddenFromChildren {
 public:
  explicit HiddenFromChildren(int socket) noexcept;
  ~HiddenFromChildren();
  HiddenFromChildren(const HiddenFromChildren&) = delete;
  HiddenFromChildren& operator=(const HiddenFromChildren&) = delete;

  static void close_all() noexcept;

 private:
  int socket_;
  ino_t identity_;  // UCX closes a socket that has ended, and its number may be used again.
  HiddenFromChildren* older_ = nullptr;
  HiddenFromChildren* newer_ = nullptr;
};

// An open descriptor.
class Descriptor {
 public:
  // Takes the result of the system call `made_by`, and throws if that failed.
  Descriptor(int number, std::string_view made_by);
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  [[nodiscard]] int get() const noexcept { return number_; }

 private:
  int number_;
};

}  // namespace keel::ucx
