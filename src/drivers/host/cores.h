// Keeps a crew's threads on different cores.
//
// Linux may leave two of them on one core while another program has a whole one, or even while a core is idle, and that
// halves their speed. So every so often a thread looks where it is, and moves off a core that a lower lane has.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "base/time.h"

namespace keel::host {

class Cores {
 public:
  Cores(int32_t lanes, bool moves) : seats_(lanes), moves_(moves) {}

  [[nodiscard]] bool moves() const noexcept { return moves_; }

  [[nodiscard]] bool is_due(int32_t lane) const noexcept { return now_ns() >= seats_[lane].next_look_ns; }
  // The thread may have to wait for its new core, so nobody should be waiting for it. Lane 0 is the caller's thread,
  // and never moves.
  void look(int32_t lane) noexcept;

 private:
  struct alignas(128) Seat {
    std::atomic<int32_t> core{-1};  // Where the lane's thread was last seen.
    int64_t next_look_ns = 0;
  };

  void move_to_free_core() const noexcept;

  std::vector<Seat> seats_;
  bool moves_;
};

}  // namespace keel::host
