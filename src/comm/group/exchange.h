// A collective, worked out for one rank: what it sends to each other rank, and what it does with what they send.
//
// Every rank takes each result from the others' sources, in rank order. So neither the way that data travels nor where
// the ranks are can change a bit of it.
#pragma once

#include <keel/driver_group.h>

#include <string>
#include <vector>

#include "comm/group/post.h"

namespace keel::comm {

struct Pass {
  std::vector<Range> out;  // By reader, in the source.
  std::vector<Range> in;   // By writer, in the target.
  int64_t most_out = 0;    // To another rank.
  int64_t most_in = 0;
  int64_t piece = 0;          // The most that one round encloses for a reader.
  bool is_common = false;     // Every reader gets the same part.
  bool is_unequal = false;    // Only a writer knows where its readers' parts are.
  bool combines = false;      // The parts all go to the same place.
  bool reads_target = false;  // The source is what the pass before left.
};

struct Exchange {
  // Refuses a collective that is wrong in itself.
  Exchange(const Post& post, const keel_collective& collective);

  std::vector<Pass> passes;
  int32_t reduction;
  keel_dtype dtype;
  int64_t source_bytes = 0;
  int64_t target_bytes = 0;
  std::string text;  // All that ranks must agree on, as items separated by ", ".
  uint64_t signature;
  uint64_t balance = 0;
};

// Says how two ranks' texts differ.
std::string describe_disagreement(int32_t rank, std::string_view text, int32_t other, std::string_view others_text);

}  // namespace keel::comm
