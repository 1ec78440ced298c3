// How much more memory this process can take before the kernel kills for it.
#pragma once

#include <cstdint>

namespace keel::shmem {

struct Room {
  int64_t bytes;
  const char* owner;  // Whose limit is the tightest, for messages.
};

// Files' cached pages count as room, and swap does not. What cannot be read sets no limit.
Room memory_room();

}  // namespace keel::shmem
