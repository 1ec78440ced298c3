// A transport's set of ranks, shared by a group and all the parts that are split from it.
#pragma once

#include <keel/transport_ranks.h>

#include <atomic>
#include <string>

namespace keel::comm {

class Team {
 public:
  // Takes over `opened`, which the table's `open` gave.
  Team(std::string transport_name, const keel_transport_ranks& slots, void* opened, keel_team_info described) noexcept
      : transport(std::move(transport_name)), table(slots), native(opened), info(described) {}
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team() { table.close(native); }

  const std::string transport;
  const keel_transport_ranks table;
  void* const native;
  const keel_team_info info;
  std::atomic<int32_t> next_channel{0};  // Each group receives on one of its own, which is never used again.
};

}  // namespace keel::comm
