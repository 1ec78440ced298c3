// A transport's set of ranks, shared by a group and all the parts that are split from it.
#pragma once

#include <keel/transport_ranks.h>

#include <atomic>
#include <string>

namespace keel::comm {

class Team {
 public:
  static constexpr int32_t kGroupChannels = 2;  // One for letters, and the next for alarms.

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

  // Gives the first of those on which a new group receives. They are never used again.
  int32_t take_channels() noexcept { return next_channel_.fetch_add(kGroupChannels); }

 private:
  std::atomic<int32_t> next_channel_{0};
};

}  // namespace keel::comm
