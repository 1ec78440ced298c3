// Numbers for names and secrets, which other processes cannot guess.
#pragma once

#include <sys/random.h>

#include <cerrno>
#include <cstdint>

#include "shmem/fd.h"

namespace keel::shmem {

inline uint64_t random_number() {
  uint64_t number = 0;
  while (getrandom(&number, sizeof number, 0) < 0) {
    if (errno != EINTR) fail_system("get a random number");
  }
  return number;
}

}  // namespace keel::shmem
