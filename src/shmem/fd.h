// A descriptor that belongs to this process alone: a forked child closes its copy before fork() returns. So a child
// never keeps a socket open, a name taken or memory alive for a parent that has gone.
#pragma once

#include <mutex>
#include <string_view>
#include <utility>

namespace keel::shmem {

// Throws `errno` as the status that fits it, in a message that starts "could not `action`".
[[noreturn]] void fail_system(std::string_view action);

class Fd {
 public:
  // Held from before a descriptor is made until an Fd has it. Nothing may block meanwhile, or close an Fd.
  class NoForks {
   public:
    NoForks();

   private:
    std::lock_guard<std::mutex> lock_;
  };

  // `create` makes a close-on-exec descriptor without blocking. If it gives -1, the result is empty and errno is kept.
  template <class Create>
  static Fd try_open(Create&& create) {
    const NoForks held;
    return {held, std::forward<Create>(create)()};
  }
  template <class Create>
  static Fd open(std::string_view action, Create&& create) {
    Fd fd = try_open(std::forward<Create>(create));
    if (!fd) fail_system(action);
    return fd;
  }

  Fd() = default;
  Fd(const NoForks& held, int number) noexcept;
  Fd(Fd&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Fd();

  [[nodiscard]] static Fd duplicate(int number);
  [[nodiscard]] int get() const noexcept { return number_; }
  // For passing it through C, to another Fd. A forked child still closes it meanwhile.
  [[nodiscard]] int release() noexcept { return std::exchange(number_, -1); }
  explicit operator bool() const noexcept { return number_ >= 0; }

 private:
  int number_ = -1;
};

}  // namespace keel::shmem
