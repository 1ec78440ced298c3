// Numbers for names and secrets, which other processes cannot guess.
#pragma once

#include <cerrno>
#include <cstdint>

#include "base/linux.h"
#include "shmem/fd.h"

namespace keel::shmem {

inline uint64_t random_number() {
  uint64_t number = 0;
  while (sys::get_random(&number, sizeof number) < 0) {
    if (errno != EINTR) fail_system("get a random number");
  }
  return number;
}

}  // namespace keel::shmem
