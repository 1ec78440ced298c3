// Processes of one machine meet at a name, and each gets the descriptors that all have brought.
//
// Whoever takes the name first is the host. If it leaves before all have come, another takes over.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/time.h"
#include "shmem/fd.h"

namespace keel::comm {

struct Meeting {
  std::string name;
  std::span<const int32_t> ranks;  // Of those who are to come, for messages.
  int32_t seat;                    // This one's place among them.
  std::span<const int> descriptors;
  Deadline deadline;
  std::function<void()> check = [] {};  // Called now and then. It may throw.
};

// Gives the descriptors seat by seat. Fails with KEEL_TIMEOUT, naming those who are missing.
std::vector<shmem::Fd> meet(const Meeting& meeting);

// "rank 2", or "ranks 0, 2 and 5".
std::string name_ranks(std::span<const int32_t> ranks);

}  // namespace keel::comm
