#include "shmem/fd.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <bitset>
#include <cerrno>
#include <system_error>

#include "base/error.h"
#include "base/shortage.h"

namespace keel::shmem {
namespace {

// Linux's default ceiling. The set is static so that it needs no freeing, and only the pages in use take memory.
constexpr int kMostDescriptors = 1 << 20;

constinit std::mutex owned_mutex;
constinit std::bitset<kMostDescriptors> owned;
constinit int owned_end = 0;

void close_in_child() {
  for (int number = 0; number < owned_end; ++number) {
    if (owned[number]) close(number);
    owned[number] = false;
  }
  owned_end = 0;
  owned_mutex.unlock();
}

std::mutex& mutex_taken_by_forks() {
  // The C library forgets the handlers when this library is unloaded.
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { owned_mutex.lock(); }, [] { owned_mutex.unlock(); }, close_in_child);
  return owned_mutex;
}

}  // namespace

void fail_system(std::string_view action) {
  const int code = errno;
  fail_if_short(code, action);
  fail(code == ENOSPC ? KEEL_OUT_OF_MEMORY : KEEL_IO_ERROR, "could not {}: {}", action,
       std::generic_category().message(code));
}

Fd::NoForks::NoForks() : lock_(mutex_taken_by_forks()) {}

Fd::Fd(const NoForks& /*held*/, int number) noexcept : number_(number) {
  if (number < 0 || number >= kMostDescriptors) return;
  owned[number] = true;
  owned_end = std::max(owned_end, number + 1);
}

Fd::~Fd() {
  if (number_ < 0) return;
  const NoForks held;
  if (number_ < kMostDescriptors) owned[number_] = false;
  close(number_);
}

Fd Fd::duplicate(int number) {
  return open("duplicate a descriptor", [&] { return fcntl(number, F_DUPFD_CLOEXEC, 0); });
}

}  // namespace keel::shmem
