// keel profile.
#pragma once

#include <keel/keel.h>

#include <optional>
#include <string>

namespace keel::tool {

struct ProfileOptions {
  std::optional<std::string> output;
  std::optional<std::string> from;
  std::optional<int64_t> capacity;
  std::optional<std::string> record;
  bool json = false;
};

// These print the table, and give the exit status. The program's arguments end with NULL.
int profile_program(const ProfileOptions& options, char** program);
int profile_folder(const ProfileOptions& options);

// A trace's operators by time, against this machine's limits, which it measures.
std::string profile_table(keel_trace* trace, bool json);

}  // namespace keel::tool
