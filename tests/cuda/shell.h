// Runs the host's tools.
#pragma once

#include <cstdio>
#include <string>

namespace cuda_double {

struct Outcome {
  bool succeeded;
  std::string output;  // With its errors.
};

inline Outcome run_command(const std::string &command) {
  FILE *const pipe = popen((command + " 2>&1").c_str(), "re");  // NOLINT(bugprone-command-processor)
  if (!pipe) return {false, "the double cannot start " + command};
  std::string output;
  for (char part[512]; fgets(part, sizeof part, pipe);) output += part;
  return {pclose(pipe) == 0, output};
}

}  // namespace cuda_double
