// Starting another program, and passing its signals and its end on. Its arguments end with NULL.
#pragma once

#include <string>

namespace keel::tool {

// The exit status when the fault is not the program's, as env and nice have it.
inline constexpr int kOwnFailure = 125;
// Shells add the number of the signal to this.
inline constexpr int kKilledBy = 128;

void set_setting(const char* name, const std::string& value);

// Complains, and gives the exit status.
int cannot_run(const char* name, int error);

struct Ending {
  int error = 0;  // The errno that kept it from starting.
  int status = 0;
  int signal = 0;  // That killed it.
};

// Waits for its end. The signals that would end this process go to it instead, and stay held off afterwards, so that a
// second Ctrl-C loses nothing.
Ending run_to_end(char** program);

// Dies of the same signal, so that a shell sees what it would have seen.
[[noreturn]] void die_of(int signal);

}  // namespace keel::tool
