// keel run -n: several copies of a program that start and end together.
#pragma once

#include <cstdint>

namespace keel::tool {

struct Ranks {
  int32_t count = 0;
  bool bind = false;
  bool keep_going = false;
  double grace_ns = 3e9;  // From being asked to end until being killed.
};

// Gives the exit status, having complained if it is not 0. The program's arguments end with NULL.
int run_ranks(const Ranks& ranks, char** program);

}  // namespace keel::tool
