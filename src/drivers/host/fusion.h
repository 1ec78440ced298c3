// Which nodes run as one kernel.
//
// Only linear layers fuse: with the activation that follows, with a second layer that it gates, and with neighbours
// that read the same input. Other small nodes need no fusion, since a phase of one tile costs no synchronisation.
#pragma once

#include <keel/driver_program.h>

#include <vector>

namespace keel::host {

// Nodes, by index, that give one output: activation(linear)·up, where the last two may be -1.
struct Projection {
  int32_t linear;
  int32_t activation = -1;
  int32_t up = -1;
};

// One node, or the projections of one input.
struct Step {
  int32_t node;
  std::vector<Projection> projections;
};

// Also fills in `args.fused`, and `args.unused` for the values that fusion removes.
std::vector<Step> fuse(const keel_prepare_args& args);

}  // namespace keel::host
