// The subcommands that start, watch and steer the programs of a domain.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "ranks.h"

namespace keel::tool {

// What the command line asks of the scheduler.
struct Request {
  std::string domain;  // Empty for the default.
  std::optional<int64_t> priority;
  std::optional<double> floor;
  std::optional<double> share;
  std::optional<int64_t> deadline_ns;
  std::optional<bool> suspended;
  Ranks ranks;
  bool with_shims = true;

  [[nodiscard]] bool changes_something() const { return priority || floor || share || deadline_ns || suspended; }
};

// Becomes the program, whose arguments end with NULL. If it returns, it has complained, and gives the exit status.
int run_program(const Request& request, char** program);

// A process, or one of its queues.
struct Target {
  int64_t pid = 0;
  int64_t queue = 0;

  bool operator==(const Target&) const = default;
};

void steer(const Request& request, Target target);
// Watches for so long, and gives the text or JSON.
std::string top_once(const std::string& domain, int64_t interval_ns, bool json);
// Takes over the terminal until the user quits.
void top_live(const std::string& domain, int64_t interval_ns);

}  // namespace keel::tool
