// What started this process, and which machine it is on.
#pragma once

#include <memory>

#include "base/time.h"
#include "comm/group/team.h"

namespace keel::comm {

struct Launch {
  std::shared_ptr<Team> team;  // Under an MPI launcher. Otherwise the rest says what to join.
  std::string name = "alone";
  int32_t rank = 0;
  int32_t size = 1;
};

// Collective under an MPI launcher.
Launch find_launch(Deadline deadline);

// `origin` and `handle` are as keel_transport_ranks::open takes them.
std::shared_ptr<Team> open_team(int32_t origin, const void* handle, Deadline deadline);

// Equal for processes that can meet at an abstract socket and share memory.
std::string machine_identity();

}  // namespace keel::comm
