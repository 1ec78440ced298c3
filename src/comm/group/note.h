// What those who come to a meeting say to each other.
#pragma once

#include <keel/group.h>

#include <bitset>

#include "comm/group/layout.h"

namespace keel::comm {

using Roster = std::bitset<KEEL_MAX_MACHINE_RANKS>;

struct Note {
  enum class Kind : uint32_t { hello, roster, seat_taken, sizes_differ, descriptors, thanks };

  uint64_t magic = kGroupMagic;
  uint64_t version = kGroupVersion;
  Kind kind{};
  int32_t seat = 0;
  int32_t size = 0;
  int32_t other_seat = 0;
  int32_t other_size = 0;
  int32_t unused = 0;
  Roster roster;
};

}  // namespace keel::comm
